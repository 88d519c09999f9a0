from pathlib import Path

import pytest

from dfutag import DfutagError
from dfutag.schemas.settings import Settings, load_settings

TOML = 'group = "file"\n\nHTTP-Port = 1\nclient = "Confluent"\n[thresholds]\nCOMMIT = 0.3\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_flag_wins_over_the_environment_which_wins_over_the_file(tmp_path, monkeypatch, encoding):
    (tmp_path / "s.toml").write_text(TOML, encoding=encoding, newline="\r\n")
    monkeypatch.setenv("DFUTAG_GROUP", "environment")
    monkeypatch.setenv("DFUTAG_HTTP_PORT", "2")
    monkeypatch.setenv("DFUTAG_BOOTSTRAP_SERVERS", "a:1, b:2")
    settings = load_settings(tmp_path / "s.toml", http_port="3", group=None, thresholds=())
    assert (settings.http_port, settings.group, settings.client) == (3, "environment", "confluent")
    assert (settings.bootstrap_servers, settings.thresholds) == (["a:1", "b:2"], {"COMMIT": 0.3})


def test_thresholds_and_order_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("DFUTAG_THRESHOLDS", "qy=0.2, qw=0.3")
    monkeypatch.setenv("DFUTAG_ORDER", "qy,qw")
    assert load_settings().tagging == {"thresholds": {"qy": 0.2, "qw": 0.3}, "order": ["qy", "qw"]}


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ('gruop = "a"', "gruop"),
        ("group = a", "line 1"),
        ('sasl_password = ["hunter2"]', "sasl_password"),
        ('sasl_mechanism = "PLAIN"\nsasl_password = "hunter2"', "go together"),
        ('security_protocol = "SASL_SSL"\nsasl_mechanism = "PLAIN"\nsasl_password = "hunter2"', "needs sasl_username"),
    ],
)
def test_a_bad_file_is_named_without_its_secrets(tmp_path, toml, words):
    (tmp_path / "s.toml").write_text(toml)
    with pytest.raises(DfutagError, match=words) as error:
        load_settings(tmp_path / "s.toml")
    assert "hunter2" not in str(error.value)


def test_defaults_are_private():
    settings = Settings(sasl_password="hunter2", client_options={"sasl.password": "hunter2"})
    assert "hunter2" not in f"{settings} {settings!r}"
    assert settings.http_host == "127.0.0.1"


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []
