import pytest

from taskmaster.model.secret_refs import SecretRef, expand, references

FULL = "$InsertSecret($KeyVault(ops).$SecretName(a-1).$LinkedServiceName(SLS_AzureKeyVault))$END"


def test_any_number_are_found_and_the_text_around_them_is_kept():
    text = f"x {FULL}:{SecretRef('b')} $5 tail"
    assert references(text) == [SecretRef("a-1", "ops"), SecretRef("b")]
    assert expand(text, lambda name, vault: f"{vault}/{name}", str.upper) == "x OPS/A-1:NONE/B $5 tail"


def test_a_value_is_not_expanded_again():
    assert expand(FULL, lambda *_: rf"\1{FULL}") == rf"\1{FULL}"


@pytest.mark.parametrize(
    "text",
    [
        FULL.removesuffix("$END"),
        "$InsertSecret(token)$END",
        "$insertsecret($KeyVault(v))$END",
        "$InsertSecret($SecretName(a).$SecretName(b))$END",
        "$InsertSecret($KeyVault(v.example/x).$SecretName(a))$END",
    ],
)
def test_a_malformed_one_is_told_the_spelling(text):
    with pytest.raises(ValueError, match=r"\$InsertSecret\(\$SecretName\(name\)\)\$END"):
        references(f"{FULL} {text}")
