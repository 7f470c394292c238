"""The benchmarks. `./dev bench --help` says how to run them."""
