import pytest

from ctx_mcp.text.masking import mask

FILLER = "aB3" * 12


@pytest.mark.parametrize(
    "template",
    [
        "key sk-ant-api03-{} end",
        "ghp_{}",
        r"line\nghp_{}",
        "github_pat_{}",
        "Authorization: Bearer {}",
        "postgres://app:{}@db/shop",
        'export OPENAI_API_KEY="{}"',
        r"{{\"password\": \"{}\"}}",
        "AWS_SECRET_ACCESS_KEY={}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "eyJhbGciOiJIUzI1.eyJzdWIiOiIx.{}",
    ],
)
def test_credentials_are_masked(template):
    masked = mask(template.format(FILLER))
    assert "aB3" not in masked and "[masked]" in masked


@pytest.mark.parametrize(
    "text",
    [
        "token = next_token(stream)",
        "password: string",
        "max_tokens=128000",
        "task-notification and risk-assessment-of-the-new-design",
        "http://localhost:8080/a@b",
        "commit 3f2a9c1d5e7b8a6f4c2d1e0b9a8f7c6d5e4b3a21",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "start",
    [
        *("sk-", "sk-proj-", "sk_live_", "rk_test_", "gho_", "ghu_", "ghs_", "ghr_", "glpat-"),
        *("AIza", "ya29.", "xoxb-", "hf_", "npm_", "pypi-", "hooks.slack.com/services/"),
        *("Authorization: Basic ", "bearer ", "PASSWD=", "Token:", "secret=", "apikey="),
    ],
)
def test_each_shape_is_masked_with_no_other_cue_beside_it(start):
    assert "aB3" not in mask(start + FILLER * 2)


@pytest.mark.parametrize("start", ["AKIA", "ASIA"])
def test_aws_key_ids_are_masked(start):
    assert mask(start + "Q7" * 8) == "[masked]"
