import json

import pytest

from ctx_mcp.text.masking import mask, masked_line

# Every value here is made up, and is put together at run time so that scanners pass it over.
RANDOM = "q7Zx" + "K2mV9b" * 6
HEX = "9f3c" * 8
PASSWORDS = ["marmalade", "MarmaladeToast", "pa$$word", "$ecret!x", "hunter2", "T0p&s#cr;t", "pâté"]

ANY_PASSWORD = [
    "DB_PASSWORD=§",
    "export PGPASSWORD=§ && psql",
    "MYSQL_PWD='§' mysql",
    'DB_PASS="§"',
    "SECRET_KEY_BASE=§",
    "DB_PASSWORD_PROD=§",
    "docker run -e POSTGRES_PASSWORD=§ postgres",
    "${DB_PASSWORD:-§",
    "db:\n  password: §\n  port: 5432",
    "password: |\n  §\n",
    "- name: DB_PASSWORD\n  value: §\n",
    "[client]\npassword = §\n",
    "spring.datasource.password=§",
    '{"user": "ann", "password": "§"}',
    '{"name":"DB_PASSWORD","value":"§"}',
    "'client_secret' => '§',",
    'password: str = "§"',
    'os.environ["API_KEY"] = "§"',
    "define('DB_PASSWORD', '§');",
    "<password>§</password>",
    '<add key="ClearTextPassword" value="§" />',
    "**Password:** §",
    "Server=db;Password=§;User Id=ann",
    "AccountName=shop;AccountKey=§;EndpointSuffix=core",
    "https://shop.test/login?password=§&next=home",
    "postgres://ann:§@db/shop",
    "redis://:§@cache:6379",
    "curl -u ann:§ https://shop.test",
    "curl -s \\\n  --user 'ann@shop.test:§' https://shop.test",
    "curl -suann:§ https://shop.test",
    "deploy --password § --force",
    "deploy --db-password=§ --force",
    '["deploy", "--password", "§"]',
    "keytool -storepass § -list",
    "mysql -h db -u root -p§ shop",
    "sshpass -p '§' ssh shop",
    "docker login -u ann -p § registry.test",
    "redis-cli -h cache -a § ping",
    "openssl rsa -passin pass:§ -in key.pem",
    "echo '§' | sudo -S reboot",
    "machine shop.test login ann password §",
    "machine shop.test\n  login ann\n  password §\n",
    "CREATE USER ann IDENTIFIED BY '§';",
    "ALTER ROLE ann WITH PASSWORD '§';",
    "ENV DB_PASSWORD §",
    "git config user.password §",
    "ann:§@tcp(db:3306)/shop",
    "get(url, auth=('ann', '§'))",
    "curl -H 'Authorization: token §' https://shop.test",
    'the password is "§" for now',
]
ONLY_RANDOM = [
    "Authorization: §",
    "Authorization: SSWS §",
    '{"Authorization": "Bearer §"}',
    "X-Api-Key: § sent",
    "Cookie: §",
    "GITHUB_TOKEN=§",
    '{"auths": {"registry.test": {"auth": "§"}}}',
    "//registry.test/:_authToken=§",
    "client-key-data: §",
    "MAPS_KEY = '§'",
    "https://shop.test/blob?sv=1&sig=§&se=2",
    "https://§@git.test/shop",
    "aws configure set aws_secret_access_key § --profile shop",
    "my password is § for now",
]
PARTICULAR = [
    ("passphrase: §\nport: 1", "quince medlar rowan sloe"),
    ("my password: § and so on", "marmalade"),
    ("postgres://ann:§@db/shop", "ab/c+d"),
    ("DB_PASSWORD=§", "$uperSecret"),
    ("GITHUB_TOKEN=§", "marmalade"),
    ("password\t=\t§\n", "marmalade"),
    ("deploy --password §", "MARMALADE"),
]
CASES = (
    PARTICULAR
    + [(each, secret) for each in ANY_PASSWORD for secret in PASSWORDS]
    + [(each, "sid=" * each.startswith("Cookie") + RANDOM) for each in ONLY_RANDOM]
)


@pytest.mark.parametrize(("template", "secret"), CASES)
def test_just_the_value_is_masked_also_inside_json(template, secret):
    text, masked = template.replace("§", secret), template.replace("§", "[masked]")
    assert mask(text) == masked == mask(masked)
    for _ in range(2):
        text, masked = (
            json.dumps({"a": f"a\r\n{each}"}, ensure_ascii=False) for each in (text, masked)
        )
        assert mask(text) == masked


@pytest.mark.parametrize(
    "parts",
    [
        *((start, RANDOM) for start in ("glrt-", "xapp-1-", "hvs.", "gsk_", "whsec_")),
        ("SG.", RANDOM[:22], ".", RANDOM),
        ("dapi", HEX),
        (HEX, "-us14"),
        ("123456789:", "A", RANDOM[:34]),
        ("abc8Q", "~", RANDOM[:32]),
        ("b3BlbnNzaC1r", "ZXk", RANDOM, "\n", RANDOM),
    ],
)
@pytest.mark.parametrize("before", ["use ", "next%3D", r"\u001b[32m", "\x9b0m"])
def test_a_token_needs_no_label(before, parts):
    assert mask(f"{before}{''.join(parts)} here").endswith("[masked] here")


@pytest.mark.parametrize("kind", ["{}", "EC {}", "SSH2 ENCRYPTED {}", "PGP {} BLOCK"])
def test_a_private_key_is_masked_even_if_one_end_is_missing(kind):
    begin, end = (f"-----{word} {kind.format('PRIVATE KEY')}-----" for word in ("BEGIN", "END"))
    body = f"\n{RANDOM}\n{RANDOM}\n=ab12\n"
    assert mask(f"{begin}{body}{end} done") == f"{begin}[masked]{end} done"
    assert mask(begin + body) == f"{begin}[masked]"
    assert mask(body + end) == f"\n[masked]{end}"


@pytest.mark.parametrize(
    "text",
    [
        "connect(user=user, password=password)",
        "connect(password=args.password, token=db_token)",
        "password = getpass()\n",
        "self.password = value\n",
        "password = hashed_password\n",
        "PASSWORD=os.environ['DB_PASSWORD']",
        "client_secret: env.AUTH0_CLIENT_SECRET,",
        "private_key: ed25519.Ed25519PrivateKey,",
        "password: str | None = None",
        "password: string;",
        "password: the one that the user chose",
        "token = b64encode(pair).decode()",
        'if password == "":',
        'print("password: ", given, "again")',
        '{"password": "Password is required"}',
        "DB_PASSWORD=$DB_PASSWORD DB_PASS=${PASS} API_KEY=$(cat key) SECRET=",
        "password: ${{ secrets.DB_PASSWORD }}",
        "API_KEY=<your key> API_KEY=your-key-here",
        "PASSWORD_FILE=/run/secrets/db PWD=/srv/shop PASSWORD_MIN_LENGTH=12",
        "postgres://ann:${PASSWORD}@db/shop",
        "--password PASSWORD, or the --token flag, or --password-stdin",
        "docker run -u 1000:1000 -p 80:80 shop; date -u +%H:%M; git push -u origin a:b",
        "mysql -u root -p shop; mkdir -p build",
        "--- PASS: TestHelperConn_V2 (0.02s)",
        '{"session_id": "019d730f-e099-7910-a946-b5b20e2cfafc", "input_tokens": 123456789}',
        '<a accesskey="n" key="settings-panel-header">',
        "npm_config_registry sk-learn-compatible-estimators",
        "Authorization: Bearer $TOKEN",
        "Each row is identified by `context` alone. Set a password to continue.",
    ],
)
def test_code_and_prose_about_secrets_are_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize("value", ["/jalrXUtn/K7MDENG/bPxR", "TOPSECRET", "(hx8!k", "my password"])
def test_a_variables_value_is_masked_though_it_looks_like_something_else(value):
    assert mask(f'DB_PASSWORD="{value}"') == 'DB_PASSWORD="[masked]"'


@pytest.mark.parametrize("text", ["PWD=/Users/dev/shop", "git push -u origin:main"])
def test_a_folder_and_a_branch_are_left_alone(text):
    assert mask(text) == text


def test_a_long_value_is_masked_to_its_end():
    assert mask(f'password="{RANDOM * 200}" next') == 'password="[masked]" next'


def test_any_cut_of_a_coloured_text_is_masked():
    text = "é \x1b[1mcurl\x1b[0m -u ann:ZZ\x1b[31mZZ\x1b[0m ok"
    for cut in range(len(text)):
        halves = mask(text, 0, cut) + mask(text, cut)
        assert halves.replace("[masked]" * 2, "[masked]") == "é curl -u ann:[masked] ok"


def test_a_line_is_masked_while_its_breaks_are_known():
    assert masked_line("password: marmalade\r\nport: 1\rok", 80) == "password: [masked] port: 1 ok"


@pytest.mark.parametrize("unit", ["eyJ-", "token=(", "mysql ", "://a:", "BEGIN ", "-u ", "\x1b]"])
def test_repetitive_text_is_got_through(unit):
    """Work that grew with the square of the length would take hours here."""
    assert mask(unit * 50_000 + " .eyJ\nDB_PASSWORD" + "=marmalade").endswith("=[masked]")
