# cargo builds a workspace with a procedural macro, which rustc loads as a library, and runs unit and doc tests.
# needs: cargo cc
mkdir -p app/src answer/src
cat >Cargo.toml <<'END'
[workspace]
members = ["app", "answer"]
END
cat >answer/Cargo.toml <<'END'
[package]
name = "answer"
version = "0.1.0"
edition = "2021"
[lib]
proc-macro = true
END
cat >answer/src/lib.rs <<'END'
/// ```
/// assert_eq!(answer::answer!(), 42);
/// ```
#[proc_macro]
pub fn answer(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    "42".parse().unwrap()
}
END
cat >app/Cargo.toml <<'END'
[package]
name = "app"
version = "0.1.0"
edition = "2021"
[dependencies]
answer = { path = "../answer" }
END
cat >app/src/main.rs <<'END'
fn main() {
    println!("{}", answer::answer!());
}

#[test]
fn counts_processors() {
    assert!(std::thread::available_parallelism().unwrap().get() >= 1);
}
END
cargo build --offline --quiet
[[ $(target/debug/app) == 42 ]]
[[ $(cargo test --offline --quiet | grep -c 'ok. 1 passed') == 2 ]]
