fn main() {
    println!("answer {}", env!("ANSWER"));
}

#[test]
fn the_build_script_ran() {
    assert_eq!(env!("ANSWER"), "42");
}
