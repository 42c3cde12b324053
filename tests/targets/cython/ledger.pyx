from posix.unistd cimport pause

cdef int settle() except -1:
    print("ready", flush=True)
    return pause() + 1  # in settle

def first(): pass
def second(): pass

# Its C name has the serial number 4, which is also the length of "load".
def load_data():
    return settle() + 1  # in load_data

cdef class Book:
    def post(self):
        return load_data() + 1  # in post

def entries():
    yield Book().post()  # in entries
