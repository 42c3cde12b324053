"""Two threads that keep running through chains of calls, each known from its function's name.

The caller of a_b_c is a_b, and only names that end in "sum" or "sort" call those built-ins.
"""

import os
import threading

NUMBERS = list(range(300))


def a(): a_a(); a_b()
def a_a(): a_a_a()
def a_a_a(): a_a_a_a()
def a_a_a_a(): pass
def a_b(): a_b_sum()
def a_b_sum(): sum(NUMBERS)
def b(): b_sum(); b_sort()
def b_sum(): sum(NUMBERS)
def b_sort(): sorted((1, 2), key=b_sort_key)
def b_sort_key(item): b_sort_key_a(); return item
def b_sort_key_a(): pass
def c(): list(c_yield())
def c_yield(): yield c_yield_a()
def c_yield_a(): pass


def work():
    while True:
        a()
        b()
        c()


def steady():
    work()


threading.Thread(target=steady, daemon=True).start()
os.write(1, b"ready\n")
steady()
