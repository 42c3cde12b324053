// Rust has its own mangling, and nests functions in DWARF namespaces.
// Debian 12's compiler is too old for the standard one.
#[inline(always)]
fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

mod queue {
    use super::black_box;

    #[inline(never)]
    fn take() {
        println!("ready");
        std::thread::park(); // in shop::queue::take
        black_box(1);
    }

    #[inline(never)]
    pub fn serve() {
        take(); // in shop::queue::serve
        black_box(2);
    }
}

fn main() {
    queue::serve();
    black_box(3);
}
