// Usage: ownerless SCENE. Waits for Rust's locks, beside a main thread that accepts connections.
use std::io::Write;
use std::net::TcpListener;
use std::sync::{mpsc, Barrier, Mutex, RwLock};
use std::thread::{self, Builder};

fn start(name: &str, work: impl FnOnce() + Send + 'static) {
    Builder::new().name(name.into()).spawn(work).unwrap();
}

fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

#[inline(never)]
fn post_entry(accounts: &Mutex<u64>, journal: &RwLock<u64>, all: &Barrier) {
    let mut held = accounts.lock().unwrap();
    all.wait();
    *held += *journal.read().unwrap();
}

#[inline(never)]
fn audit_books(accounts: &Mutex<u64>, journal: &RwLock<u64>, all: &Barrier) {
    let mut held = journal.write().unwrap();
    all.wait();
    *held += *accounts.lock().unwrap();
}

#[inline(never)]
fn clear_journal(journal: &RwLock<u64>, all: &Barrier) {
    all.wait();
    *journal.write().unwrap() = 0;
}

fn crossed() {
    let (accounts, journal) = (forever(Mutex::new(0)), forever(RwLock::new(0)));
    let all = forever(Barrier::new(3));
    start("post", move || post_entry(accounts, journal, all));
    start("audit", move || audit_books(accounts, journal, all));
    start("clear", move || clear_journal(journal, all));
}

fn pools() {
    let (sender, receiver) = mpsc::channel::<fn()>();
    std::mem::forget(sender);
    let jobs = forever(Mutex::new(receiver));
    let listener = forever(Mutex::new(TcpListener::bind("127.0.0.1:0").unwrap()));
    for _ in 0..3 {
        start("worker", move || loop {
            let job = jobs.lock().unwrap().recv().unwrap();
            job();
        });
        start("acceptor", move || loop {
            drop(listener.lock().unwrap().accept());
        });
    }
}

// The lock of a stream is held through a write, whose reader is merely slow.
fn printers() {
    let (writer, mut reader) = std::os::unix::net::UnixStream::pair().unwrap();
    let writer = forever(Mutex::new(writer));
    for _ in 0..3 {
        start("printer", move || writer.lock().unwrap().write_all(&vec![0; 64 << 20]).unwrap());
    }
    start("reader", move || loop {
        std::io::Read::read_exact(&mut reader, &mut [0; 4096]).unwrap();
        thread::sleep(std::time::Duration::from_millis(50));
    });
}

fn main() {
    match std::env::args().nth(1).unwrap().as_str() {
        "crossed" => crossed(),
        "pools" => pools(),
        _ => printers(),
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    println!("ready");
    drop(listener.accept());
}
