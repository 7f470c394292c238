#!/usr/bin/env bash
# Jobs that a coding agent runs all day. Each prints a result that is the same in any sandbox.
#   everyday.sh prepare JOB   make its input in the current folder
#   everyday.sh run JOB       run it there; it writes only to out/, which must be empty, and to $TMPDIR
set -euo pipefail

# repository NAME PATH...: a git repository of these parts of Python's library
repository() {
    local name=$1 library
    [[ ! -d $name ]] || return 0
    library=$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
    mkdir -p "$name/lib"
    tar -C "$library" -cf - "${@:2}" | tar -C "$name/lib" --no-same-owner -xf -
    git -C "$name" init -q
    git -C "$name" add -A
    git -C "$name" -c user.name=bench -c user.email=bench@example.invalid -c gc.auto=0 commit -qm input
}

c_sources() {
    mkdir src
    for i in $(seq 40); do
        printf '#include <%s.h>\n' stdio stdlib string pthread sys/socket >"src/f$i.c"
        echo "int f$i(int x) { char b[99]; snprintf(b, 99, \"%d\", x); return strlen(b) + atoi(b); }" >>"src/f$i.c"
    done
    cat >src/Makefile <<'TEXT'
all: $(patsubst %.c,$(OUT)/%.o,$(wildcard *.c))
$(OUT)/%.o: %.c ; @gcc -O2 -c $< -o $@
TEXT
}

node_project() {
    mkdir -p app/node_modules/m{1..500}/lib
    for i in $(seq 500); do
        echo "{\"name\": \"m$i\", \"main\": \"lib/main\"}" >"app/node_modules/m$i/package.json"
        echo "module.exports = text => text.repeat($i);" >"app/node_modules/m$i/lib/main.js"
    done
    cat >app/bundle.js <<'TEXT'
const fs = require("fs/promises"), hash = require("crypto").createHash("sha256");
(async () => {
    for (const name of (await fs.readdir("app/node_modules")).sort())
        hash.update(require(name)(await fs.readFile(require.resolve(name), "utf8")));
    await fs.writeFile("out/digest", hash.copy().digest());
    console.log(hash.digest("hex"));
})();
TEXT
}

sql_script() {
    echo 'create table item(id integer primary key, size, text); create index by_size on item(size);'
    for i in $(seq 1000); do
        echo "insert into item(size, text) select value * $i % 997, hex(zeroblob(40)) from generate_series(1, 20);"
    done
    echo 'select count(*), sum(size), count(distinct size) from item;'
}

configure_script() {
    mkdir autotools
    cat >autotools/configure.ac <<'TEXT'
AC_INIT([sample], [1])
AC_CONFIG_HEADERS([config.h])
AC_PROG_CC
AC_CHECK_HEADERS([fcntl.h poll.h sys/mman.h windows.h])
AC_CHECK_FUNCS([fork mmap pledge strlcpy])
AC_CHECK_SIZEOF([long])
AC_OUTPUT
TEXT
    (cd autotools && autoheader && autoconf)
}

rust_project() {
    mkdir -p rust/src rust/{a,b,c}/src
    printf '[package]\nname = "sample"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\n' >rust/Cargo.toml
    for crate in a b c; do
        echo "$crate = { path = \"$crate\" }" >>rust/Cargo.toml
        printf '[package]\nname = "%s"\nversion = "1.0.0"\nedition = "2021"\n' "$crate" >"rust/$crate/Cargo.toml"
        cat >"rust/$crate/src/lib.rs" <<'TEXT'
pub fn words(text: &str) -> usize {
    text.split(' ').map(str::to_lowercase).collect::<std::collections::HashSet<_>>().len()
}
TEXT
    done
    echo 'fn main() { println!("{}", a::words("x X") + b::words("x y") + c::words("z")); }' >rust/src/main.rs
    (cd rust && CARGO_HOME=$PWD/home cargo generate-lockfile --quiet --offline)
}

go_project() {
    mkdir -p gomod/p{1..6}
    printf 'module sample\n\ngo 1.18\n' >gomod/go.mod
    for i in $(seq 6); do
        cat >"gomod/p$i/words.go" <<TEXT
package p$i

import ("fmt"; "strings")

func Words(text string) string { return fmt.Sprint($i * len(strings.Fields(text))) }
TEXT
    done
    {
        echo 'package main'
        printf 'import "sample/p%d"\n' {1..6}
        echo 'import "fmt"'
        echo 'func main() {'
        printf 'fmt.Println(p%d.Words("x y"))\n' {1..6}
        echo '}'
    } >gomod/main.go
}

# Go then starts with an empty cache, and fetches nothing.
fresh_go() {
    GOCACHE=$(mktemp -d)
    export GOCACHE GOFLAGS=-buildvcs=false GOPROXY=off GOTOOLCHAIN=local
}

case "${1:-} ${2:-}" in
"prepare import" | "prepare shell") ;;
"prepare status" | "prepare grep" | "prepare unpack") repository repo . ;;
"prepare build") c_sources ;;
"prepare node") node_project ;;
"prepare sqlite") sql_script >commits.sql ;;
"prepare clone")
    repository origin --exclude=__pycache__ --exclude=./test --exclude='./config-*' .
    git -C origin gc -q
    ;;
"prepare configure") configure_script ;;
"prepare cargo") rust_project ;;
"prepare go-build") go_project ;;
"prepare gofmt")
    mkdir gosrc
    tar -C "$(go env GOROOT)/src" --exclude=testdata -chf - encoding io os text | tar -C gosrc --no-same-owner -xf -
    ;;
"prepare go-walk")
    repository repo .
    fresh_go
    go build -o walk-go programs/walk.go
    rm -rf "$GOCACHE"
    ;;
"prepare musl" | "prepare musl-static")
    repository repo .
    musl-gcc -O2 -D_GNU_SOURCE -o walk-musl programs/walk.c
    musl-gcc -O2 -D_GNU_SOURCE -static -o walk-musl-static programs/walk.c
    ;;
"prepare busybox") repository repo . ;;

"run import")
    python3 -c 'import sys, json, asyncio, unittest, http.client, argparse, decimal; print(len(sys.modules))'
    ;;
"run status")
    # With the least checks, so that a sandbox that changes inode numbers is not timed hashing the tree again.
    git -C repo --no-optional-locks -c core.checkStat=minimal -c core.trustctime=false status --short | wc -l
    ;;
"run grep") grep -rl socketpair repo/lib | wc -l ;;
"run build")
    out=$(mktemp -d)
    make -s -j2 -C src OUT="$out"
    find "$out" -type f | wc -l
    ;;
"run shell") for i in $(seq 200); do echo "$i" | cat; done | wc -l ;;
"run unpack")
    out=$(mktemp -d)
    tar -C repo -cf - lib | tar -C "$out" --no-same-owner -xf -
    find "$out" -type f | wc -l
    rm -rf "$out"
    ;;
"run node") node app/bundle.js ;;
"run sqlite") sqlite3 "$(mktemp)" <commits.sql ;;
"run clone")
    git clone -q --no-local origin out/clone
    git -C out/clone ls-files | wc -l
    ;;
"run configure")
    cd out
    ../autotools/configure --quiet
    grep define config.h
    ;;
"run cargo")
    cargo build --quiet --offline --manifest-path rust/Cargo.toml --target-dir out
    out/debug/sample
    ;;
"run go-build")
    fresh_go
    cd gomod
    go build -o ../out/sample
    go vet ./...
    ../out/sample
    ;;
"run gofmt") gofmt -l gosrc | wc -l ;;
"run go-walk") ./walk-go repo/lib ;;
"run musl" | "run musl-static") for folder in repo/lib/*/; do "./walk-$2" "$folder"; done | sort | cksum ;;
"run busybox") exec busybox sh programs/chores.sh repo/lib ;;
*)
    echo "usage: everyday.sh prepare|run JOB" >&2
    exit 2
    ;;
esac
