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
