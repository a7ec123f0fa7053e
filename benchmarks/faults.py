"""Small projects, and the faults that `failing_logs.py` plants in them where they say FAULT."""

PYTEST = """\
import json, logging, warnings, pytest
LINES = open("chatter.txt").read().splitlines()
@pytest.fixture
def settings():
    return {"host": "db"}
@pytest.mark.parametrize("n", range(150))
def test_error_paths(n, settings):
    print(*LINES[n * 4 : n * 4 + 4], sep="\\n")
    warnings.warn(f"error code {n % 9} is going away", DeprecationWarning)
    if n == 70:
        print(*LINES[:200], sep="\\n")
        FAULT
"""
C_LIBRARY = "".join(f"int error_{n}(int a) {{ int unused; return a; }}\n" for n in range(60))
C_FILES = {
    "a.c": C_LIBRARY,
    "b.c": "#include <assert.h>\n#include <stdlib.h>\nstruct point { int x; };\nFAULT\n",
    "c.c": C_LIBRARY.replace("error_", "failure_"),
    "Makefile": "CFLAGS = -Wall -g $(MORE)\napp: a.o b.o c.o\n\t$(CC) $(MORE) -o $@ $^\n",
}
CPP = "#include <algorithm>\n#include <map>\n#include <memory>\n#include <vector>\nFAULT\n"
RUST = "".join(
    f'#[test] fn error_{n}() {{ let unused = 1; for l in include_str!("../chatter.txt").lines()'
    f'.skip({n * 10}).take(10) {{ println!("{{l}}") }} }}\n'
    for n in range(60)
)
RUST_FILES = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": RUST + "#[test] fn error_3_total() { FAULT }\n",
}
JS = """\
const assert = require("assert"), fs = require("fs");
const lines = fs.readFileSync("chatter.txt", "utf8").split("\\n");
for (let n = 0; n < 120; n++) it(`reports error ${n} to the caller`, async () => {
  process.stdout.write(lines.slice(n * 5, n * 5 + 5).join("\\n") + "\\n");
  if (n == 50) { FAULT }
});
"""
GO = """\
package shop
import ("fmt"; "os"; "strings"; "testing")
func TestErrors(t *testing.T) {
  text, _ := os.ReadFile("chatter.txt")
  for n, line := range strings.Split(string(text), "\\n") {
    t.Run(fmt.Sprint("error", n), func(t *testing.T) { t.Log(line); if n == 250 { FAULT } })
  }
}
"""
JAVA = "import java.util.*;\nclass App { public static void main(String[] a) { FAULT } }\n"

# Name: the tool that it needs, its command and its files.
PROJECTS = {
    "pytest": ("pytest", "pytest -v", {"test_shop.py": PYTEST}),
    "pytest-all": ("pytest", "pytest -rA", {"test_shop.py": PYTEST}),
    "python": ("python", "python app.py", {"app.py": "FAULT\n"}),
    "gcc": ("gcc", "make -k && ./app", C_FILES),
    "sanitizer": ("gcc", "make MORE=-fsanitize=address && ./app", C_FILES),
    "g++": ("g++", "g++ app.cpp && ./a.out", {"app.cpp": CPP}),
    "cmake": ("cmake", "cmake .", {"CMakeLists.txt": "project(shop C)\nFAULT\n"}),
    "cargo": ("cargo", "cargo test --offline -- --nocapture --test-threads 1", RUST_FILES),
    "node": ("node", "node app.js", {"app.js": "FAULT\n"}),
    "node-test": ("node", "node --test", {"a.test.js": 'const {it} = require("node:test");' + JS}),
    "jest": ("jest", "jest --verbose", {"a.test.js": JS, "package.json": "{}"}),
    "mocha": ("mocha", "mocha a.js", {"a.js": JS}),
    "tsc": ("tsc", "tsc --strict --noEmit app.ts", {"app.ts": "FAULT\n"}),
    "go": ("go", "go test -v", {"go.mod": "module shop\ngo 1.20\n", "shop_test.go": GO}),
    "java": ("javac", "javac App.java && java App", {"App.java": JAVA}),
    "perl": ("perl", "perl app.pl", {"app.pl": "use strict;\nFAULT\n"}),
    "shell": ("bash", "bash -e app.sh", {"app.sh": "FAULT\n"}),
}

# The project, its fault, and the words of the tool that a digest must keep.
TUNING = [
    ("pytest", "assert sum([20, 21]) == 42", "assert 41 == 42"),
    ("pytest", "settings['port']", "KeyError: 'port'"),
    ("pytest-all", "json.loads('{1')", "Expecting property name"),
    ("pytest-all", "assert settings == {'host': 'db2'}", "{'host': 'db'} == {'host': 'db2'}"),
    ("pytest", "with pytest.raises(OSError): pass", "DID NOT RAISE"),
    ("python", "import yamlish", "No module named 'yamlish'"),
    ("python", "raise SystemExit('The index has 3 rows, but the table has 4')", "index has 3 rows"),
    ("gcc", "int main() { return totl; }", "undeclared"),
    ("gcc", "int tally(); int main() { return tally(); }", "undefined reference to `tally'"),
    ("gcc", '#include "zconf2.h"', "zconf2.h: No such file"),
    ("gcc", "int main(int n) { assert(n == 7); }", "`n == 7' failed"),
    ("sanitizer", "int main() { int *p = malloc(4); free(p); return *p; }", "use-after-free"),
    (
        "g++",
        "struct A {}; int main() { std::vector<A> v; std::sort(v.begin(), v.end()); }",
        "no match for",
    ),
    ("g++", "int main() { std::vector<int>().at(3); }", "_M_range_check"),
    ("cmake", "find_package(Frobnic REQUIRED)", "FindFrobnic.cmake"),
    ("cargo", 'let n: u32 = "seven";', "mismatched types"),
    ("cargo", "assert_eq!(20 + 21, 42);", "left: 41"),
    ("cargo", 'std::fs::read("gone").unwrap();', 'No such file or directory" }'),
    ("cargo", 'panic!("ledger is off by {}", 3);', "ledger is off by 3"),
    ("node", "require('left-padd')", "Cannot find module 'left-padd'"),
    ("node", "const user = {}; user.address.city", "reading 'city'"),
    ("node-test", "assert.strictEqual(20 + 21, 42)", "41 !== 42"),
    ("node-test", "throw new RangeError('page ' + n + ' is past the end')", "page 50 is past"),
    ("jest", "expect(20 + 21).toBe(42)", "Received: 41"),
    ("jest", "null.length", "reading 'length'"),
    ("mocha", "assert.equal(20 + 21, 42)", "41 == 42"),
    ("tsc", "const n: number = 'seven'", "not assignable to type 'number'"),
    ("go", 't.Errorf("Total() = %d, want %d", 41, 42)', "Total() = 41, want 42"),
    ("go", "tally()", "undefined: tally"),
    ("java", "int n = tally();", "method tally()"),
    ("java", "new ArrayList<String>().get(2);", "Index 2 out of bounds"),
    ("perl", "use Frob::Nic;", "locate Frob/Nic.pm"),
    ("shell", "frobnicate --all", "frobnicate: command not found"),
    ("shell", "cp gone.conf app.conf", "cannot stat 'gone.conf'"),
]

HELD_OUT = [
    ("pytest", "assert 'admin' in ['guest', 'staff']", "assert 'admin' in ['guest', 'staff']"),
    ("pytest", "n / (n - 70)", "division by zero"),
    ("pytest-all", "settings.hostname", "no attribute 'hostname'"),
    ("pytest-all", "pytest.fail(f'{n} orders were never shipped')", "70 orders were never"),
    ("pytest", "open('fixtures/rates.json')", "directory: 'fixtures/rates.json'"),
    ("pytest-all", "assert 0.1 * n == pytest.approx(7.5)", "7.0 == 7.5"),
    ("pytest", "int('12,5')", "invalid literal for int()"),
    ("python", "import sqlite3; sqlite3.connect('').execute('select * from t')", "no such table"),
    ("python", "def f(:", "SyntaxError"),
    ("python", "import argparse; argparse.ArgumentParser().parse_args(['-q'])", "unrecognized arg"),
    ("gcc", "int main() { struct point p; return p.z; }", "has no member named"),
    ("gcc", "int error_3(int a) { return 0; } int main() {}", "multiple definition of `error_3'"),
    ("gcc", "int main() { return abs(1, 2) }", "too many arguments"),
    ("gcc", '_Static_assert(sizeof(long) == 2, "narrow");', "static assertion failed"),
    ("gcc", "int main() { return *(volatile int *)0; }", "Segmentation fault"),
    ("sanitizer", "int main(int n) { int a[2]; return a[n + 1]; }", "stack-buffer-overflow"),
    ("g++", "int main() { std::unique_ptr<int> a; auto b = a; }", "use of deleted function"),
    ("g++", "int main() { std::map<int, int>().at(3); }", "map::at"),
    ("cmake", "add_executable(shop gone.c)", "Cannot find source file"),
    ("cargo", "let a = vec![1]; let b = a; a.len();", "borrow of moved value"),
    ("cargo", "use serde::Serialize;", "unresolved import"),
    ("cargo", "let v = vec![1]; v[v.len() + 4];", "the len is 1 but the index is 5"),
    ("cargo", '"x".parse::<u8>().expect("port");', "InvalidDigit"),
    ("cargo", "assert!(vec![1].is_empty());", "assertion failed: vec![1].is_empty()"),
    ("cargo", 'assert_ne!("ab".len(), 2, "ids collide");', "failed: ids collide"),
    ("node", "JSON.parse('{1')", "in JSON at position 1"),
    ("node", "require('fs').readFileSync('gone.env')", "open 'gone.env'"),
    ("node", "Promise.reject(new Error('quota is ' + 'used up'))", "quota is used up"),
    ("node", "(function f() { f() })()", "Maximum call stack"),
    ("node-test", "assert.deepStrictEqual({total: n}, {total: 51})", "total: 50"),
    ("node-test", "tally()", "tally is not defined"),
    ("jest", "expect([n]).toHaveLength(3)", "Received length: 1"),
    ("jest", "require('./gone')", "Cannot find module './gone'"),
    ("mocha", "await new Promise(() => {})", "Timeout of 2000ms exceeded"),
    ("mocha", "lines.flatten()", "flatten is not a function"),
    ("tsc", "import { a } from './gone'", "Cannot find module './gone'"),
    ("go", "var m map[int]int; m[1] = 1", "assignment to entry in nil map"),
    ("go", 't.Fatalf("got %d rows, expected 9", n)', "got 250 rows"),
    ("java", 'int n = "seven";', "incompatible types"),
    ("java", 'throw new RuntimeException("boot", new Error("port " + 80 + " taken"));', "80 taken"),
    ("perl", "print $totl;", 'Global symbol "$totl"'),
    ("shell", "git init -q; git checkout release-9", "pathspec 'release-9'"),
    ("shell", "set -u; echo $DEPLOY_ZONE", "DEPLOY_ZONE: unbound variable"),
    ("shell", "echo text > a.gz; gzip -d a.gz", "not in gzip format"),
]
