"""What holds for the arguments of every command."""

import pytest

from tests.support import run


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("sites add robots.db sites", "--date"),
        ("sites add robots.db answers.csv", "--time-column"),
        ("logs access.log --robots robots.txt", "--block"),
        ("logs access.log --robots robots.txt", "--html"),
        ("diff robots.txt robots-new.txt", "--urls"),
        ("filter urls.csv --robots robots.txt --agent GPTBot", "--column"),
        ("filter urls.csv --robots robots.txt --agent GPTBot", "--exclude"),
    ],
)
@pytest.mark.parametrize("is_joined", [False, True])
def test_an_empty_value_is_not_taken_for_an_option_left_out(tmp_path, command, option, is_joined):
    result = run(*command.split(), *([f"{option}="] if is_joined else [option, ""]), cwd=tmp_path)
    assert result.returncode == 2
    assert f"argument {option}: the value is empty" in result.stderr.decode()
    assert list(tmp_path.iterdir()) == []
