"""Make a second set of failing logs for `benchmarks/digest.py`, each a whole command's output.

    python benchmarks/plain_failures.py FOLDER

Unlike those of `failing_logs.py`, nothing is added to what the command prints. The length comes
from passing tests, warnings and the programs' own logging. Cases whose output lacks the cause, as
when their tool is missing, are left out.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

NOUNS = """order cart user price stock ledger invoice route cache token batch queue shard audit
report tax""".split()  # noqa: SIM905


def name(n: int) -> str:
    return f"{NOUNS[n % 16]}_{NOUNS[n // 16 % 16]}{n // 256 or ''}"


def many(count: int, line: str) -> str:
    """The line that many times, with NAME and NUMBER filled in."""
    return "".join(
        line.replace("NAME", name(n)).replace("NUMBER", str(n)) + "\n" for n in range(count)
    )


def node_tests(failing: str) -> dict[str, str]:
    passing = many(200, "test('PART NAME throws on invalid input',()=>{});")
    start = "const {test}=require('node:test');const a=require('assert');\n"
    return {
        "a.test.js": f"{start}{passing.replace('PART', 'a')}{failing}\n"
        + passing.replace("PART", "b")
    }


def package(**scripts: str) -> dict[str, str]:
    return BUNDLER | {"package.json": json.dumps({"name": "x", "scripts": scripts})}


def c_project(main: str, rule: str = "") -> dict[str, str]:
    careless = 'int unused_%d; char error[4]; if(a<b) printf("%%s",a); return 0;'
    files = {
        f"{name(n)}.c": f"#include <stdio.h>\nint {name(n)}(int a,unsigned b){{{careless % n}}}\n"
        for n in range(30)
    }
    return files | {"m.c": main + "\n", "Makefile": MAKEFILE + rule}


PYTESTS = {"test_a.py": many(500, "def test_NAME():\n    assert NUMBER==NUMBER")}
CRATE = {"Cargo.toml": '[package]\nname="x"\nversion="0.1.0"\nedition="2021"\n'}
RUST_WARNINGS = many(60, "fn NAME(){let mut error_NUMBER=1;}")
RUST_TESTS = many(300, "#[test] fn NAME(){}")
BUNDLER = {
    "g.js": "for(let i=0;i<1200;i++)"
    "console.log(`asset chunk-${(i*7919).toString(16)}.js ${i%90} KiB [emitted]`);"
}
MAKEFILE = """\
CFLAGS=-Wall -Wextra -Werror=implicit-function-declaration
OBJ=$(patsubst %.c,%.o,$(sort $(wildcard *.c)))
app: $(OBJ)
\t$(CC) -o $@ $^
"""
FIXTURE = """\
import pytest,sqlite3
@pytest.fixture
def db():
    c=sqlite3.connect(':memory:')
    c.execute('select * from customers')
"""
LOGGING_TESTS = """\
import logging,pytest
l=logging.getLogger('app')
@pytest.mark.parametrize('k',['timeout','error','refused','failed','invalid']*30)
def test_handles(k):
    l.error('upstream %s, retrying',k)
def test_total():
    for i in range(100): l.debug('row %d',i)
    assert dict(a=1,currency='EUR')==dict(a=1,currency='USD')
"""
WARNING_TEST = """\
def test_NAME():
    warnings.warn('NAME is deprecated and will raise an error in 3.0',DeprecationWarning)"""
UNITTEST = f"""\
import unittest
from decimal import Decimal as D
class T(unittest.TestCase):
{many(500, "  def test_NAME_error(self): pass")}\
  def test_round(self): self.assertEqual(D('10.01'),D('10.00'))
"""
THREAD = f"""\
import threading,logging,sys
from random import choice
logging.basicConfig(level=10,format='%(asctime)s %(levelname)s %(message)s')
W,V={NOUNS},['loaded','saved','merged','skipped']
for i in range(3000):
    logging.info('%s %s for %s in %dms',choice(V),choice(W),choice(W),i%97)
    if i%41==0: logging.warning('retry %s after connection error',choice(W))
    if i==1400:
        t=threading.Thread(target=lambda:{{}}['sku']);t.start();t.join()
sys.exit('expected 3000 rows, wrote 1400')
"""
CHAIN = """\
import json,atexit
atexit.register(lambda:[print(f'removing work/part-{i:05}.parquet') for i in range(400)])
for i in range(1500): print(f'epoch {i} loss={1/(i+1):.4f} error_rate={i%7/100}')
def f(n):
    if n: return g(n-1)
    try: json.loads('{"a":1 "b":2}')
    except ValueError as e: raise RuntimeError('cannot load checkpoint') from e
def g(n): return f(n)
f(30)
"""
JSON_LINES = f"""\
import json,random
W={NOUNS}
for i in range(2500):
    d=dict(ts=1.7e9+i,level='info',logger='svc.'+random.choice(W),
           trace='%032x'%random.getrandbits(128),msg='request done',status=200,error=None)
    if i==1333: d.update(level='error',msg='upload aborted',status=507,
                         error='disk quota reached on volume media')
    print(json.dumps(d))
exit(1)
"""
TRAINING = """\
for i in range(3000): print(f'step {i} loss={1/(i+1) if i<1700 else float("nan"):.4f} lr=0.001')
for i in range(200): print(f'saving shard {i}')
print('accuracy 0.10 is below the gate of 0.90');exit(1)
"""
USE_AFTER_FREE = """\
#include <stdio.h>
#include <stdlib.h>
int main(){setbuf(stdout,0);for(int i=0;i<900;i++)printf("case %d: parse_error_path ok\\n",i);
int*p=malloc(8);free(p);return *p;}
"""
TEMPLATES = """\
#include <algorithm>
#include <vector>
#include <set>
struct P{int x;};
int main(){std::vector<P> v;std::sort(v.begin(),v.end());std::set<P> s;s.insert(P{});}
"""
OLD_JAVA = "import java.util.*;class A%d{void f(){List l=new ArrayList();l.add(new Integer(1));}}"
JAVA_CAUSES = """\
public class M{static void d(int n){if(n>0){d(n-1);return;}
try{Integer.parseInt("80a");}catch(Exception e){throw new IllegalStateException("bean server",e);}}
public static void main(String[] a){
for(int i=0;i<700;i++)System.out.println("INFO  c.x.Registry - registered bean errorHandler"+i);
try{d(90);}catch(Exception e){new RuntimeException("startup",e).printStackTrace(System.out);}
for(int i=0;i<300;i++)System.out.println("INFO  c.x.Registry - closed bean "+i);System.exit(1);}}
"""
SHELL = """\
set -eux
trap 'ls -l /usr/bin | head -400' EXIT
find /usr/include -name '*.h' | head -1500
echo $DEPLOY_ENV
"""
PERL = """\
use Test::More; ok(1,"case $_ dies on error") for 1..600; is(7,8,'rounding');
ok(1,"more $_") for 1..600; done_testing;
"""
CHECKSUMS = """\
for i in $(seq 1500); do echo $i > f$i.bin; done
sha256sum *.bin > S; echo x > f777.bin; sha256sum -c S
"""
MERGE = """\
git init -q -b m; git config user.email a@example.com; git config user.name a
for i in $(seq 400); do seq 20 > f$i.txt; done; git add .; git commit -m a
git checkout -b b; sed -i 1s/1/b/ f*; git commit -am b
git checkout m; sed -i 20s/2/m/ f*; sed -i 1s/1/q/ f150.txt; git commit -am m; git merge b
"""

# The text that a digest must keep, the command, and its files.
CASES = [
    (
        "no such table: customers",
        "pytest -v",
        PYTESTS | {"conftest.py": FIXTURE, "test_b.py": many(40, "def test_NAME(db): pass")},
    ),
    ("'currency': 'EUR'", "pytest -v -rA --log-level=DEBUG", {"test_a.py": LOGGING_TESTS}),
    (
        'test_m.py", line 3 in test_native',
        "pytest -v",
        PYTESTS | {"test_m.py": "import ctypes\ndef test_native():\n    ctypes.string_at(0)\n"},
    ),
    (
        "No module named 'yamlx'",
        "pytest -v --continue-on-collection-errors",
        PYTESTS
        | {"test_b.py": "import yamlx", "test_c.py": "import warnings\n" + many(150, WARNING_TEST)},
    ),
    ("Decimal('10.01') != Decimal('10.00')", "python -m unittest -v", {"test_a.py": UNITTEST}),
    ("KeyError: 'sku'", "python -u a.py", {"a.py": THREAD}),
    ("Expecting ',' delimiter", "python -u a.py", {"a.py": CHAIN}),
    ("disk quota reached on volume media", "python a.py", {"a.py": JSON_LINES}),
    ("loss=nan", "python a.py", {"a.py": TRAINING}),
    ("zlibx.h: No such file", "make -k", c_project("#include <zlibx.h>")),
    (
        "undefined reference to `crc_init'",
        "make; for f in *.o; do size $f; done",
        c_project("void crc_init(void);int main(){crc_init();}"),
    ),
    (
        "No rule to make target 'gen/schema.h'",
        "make -k",
        c_project("int main(){}", "m.o: gen/schema.h\n"),
    ),
    ("heap-use-after-free", "gcc -g -fsanitize=address a.c && ./a.out", {"a.c": USE_AFTER_FREE}),
    ("no match for ‘operator<’", "g++ -c a.cpp", {"a.cpp": TEMPLATES}),
    (
        "borrow of moved value: `names`",
        "cargo build --offline",
        CRATE
        | {
            "src/main.rs": RUST_WARNINGS
            + 'fn main(){let names=vec![1];drop(names);println!("{:?}",names);}\n'
            + RUST_WARNINGS.replace("fn ", "fn z")
        },
    ),
    (
        "left: 41",
        "cargo test --offline --no-fail-fast -- --nocapture --test-threads=1",
        CRATE
        | {
            "src/lib.rs": RUST_TESTS
            + many(8, '#[test] #[should_panic] fn rejects_NAME(){panic!("bad NAME")}')
            + "#[test] fn sum(){assert_eq!(41,42);}\n",
            "tests/b.rs": RUST_TESTS,
        },
    ),
    (
        "reading 'email'",
        "node --test --test-reporter=tap a.test.js",
        node_tests("test('profile',()=>{let u;u.email});"),
    ),
    (
        "qty: 3",
        "node --test --test-reporter=spec a.test.js",
        node_tests(
            "test('cart',()=>a.deepStrictEqual("
            "{id:1,items:[{sku:'a',qty:3}]},{id:1,items:[{sku:'a',qty:2}]}));"
        ),
    ),
    (
        "tscx: not found",
        "npm run build --loglevel silly; node g.js",
        package(prebuild="node g.js", build="tscx -p ."),
    ),
    (
        "Cannot find module './config/prod'",
        "npm run build",
        package(build="node g.js && node b.js; s=$?; node g.js; exit $s")
        | {"b.js": "require('./config/prod')"},
    ),
    (
        "heap out of memory",
        "node g.js; node --max-old-space-size=20 b.js; node g.js",
        BUNDLER | {"b.js": "let a=[];for(;;)a.push({x:Math.random()})"},
    ),
    (
        "method getTotl()",
        "javac -Xlint:all -Xmaxwarns 999 -verbose *.java",
        {f"A{n}.java": OLD_JAVA % n for n in range(40)}
        | {"A20x.java": "class A20x{int f(String s){return s.getTotl();}}"},
    ),
    ('For input string: "80a"', "java M.java", {"M.java": JAVA_CAUSES}),
    ("DEPLOY_ENV: unbound variable", "bash a.sh", {"a.sh": SHELL}),
    ("got: '7'", "prove -v t", {"t/a.t": PERL}),
    ("f777.bin: FAILED", CHECKSUMS, {}),
    ("Merge conflict in f150.txt", MERGE, {}),
]


def output_of(command: str, files: dict[str, str]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        for file, content in files.items():
            Path(folder, file).parent.mkdir(exist_ok=True)
            Path(folder, file).write_text(content)
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(["bash", "-c", command], cwd=folder, **merged).stdout


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    causes = ["file\ttext that a digest must keep"]
    for index, (cause, command, files) in enumerate(CASES):
        if cause.encode() in (log := output_of(command, files)):
            (folder / f"{index:02}.log").write_bytes(log)
            causes.append(f"{index:02}.log\t{cause}")
        else:
            print(f"left out case {index}: its output lacks {cause!r}")
    (folder / "causes.tsv").write_text("\n".join(causes) + "\n")
