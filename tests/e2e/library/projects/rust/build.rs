fn main() {
    println!("cargo:rustc-env=ANSWER={}", 6 * 7);
}
