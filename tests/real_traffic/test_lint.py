"""The API's own streams give no error. The warnings are about how some files were saved."""

from streamparse.lint import lint

from ..paths import RECORDINGS


def test_only_the_hand_damaged_recordings_have_mistakes():
    paths = [p for p in sorted(RECORDINGS.glob("*/[0-9]*")) if ".request." not in p.name]
    found = {
        (path.parent.name, finding.code)
        for path in paths
        for finding in lint(path)
        if finding.code not in ("saved_or_sent", "api_error")
    }
    assert len(paths) > 100
    assert found == {
        ("vercel-duplicate-message-start", "repeated_start"),
        ("vercel-spliced-message-start", "second_message"),
    }
