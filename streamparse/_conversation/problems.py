"""What a check on a request reports."""

from typing import Literal

from msgspec import Struct


class Problem(Struct, frozen=True):
    """One thing that `check_request` finds wrong with a request."""

    severity: Literal["error", "warning"]
    """An error means that the API would refuse the request, or that it breaks ZDR where asked."""
    code: str
    """Which rule is broken:

    - Calls and their results: `call_without_result`, `result_without_call`, `result_after_text`,
      `repeated_id`, `illegal_id`.
    - A server call that waits: `text_beside_results`, `tool_gone`, `container_gone`.
    - Results: `result_not_text`, `empty_error`, `error_not_text`, `status_with_error`,
      `running_without_wait`, `running_from_code`, and `result_not_blocks`, which is only a warning
      if the blocks may be of a new type.
    - Blocks: `not_a_block`, `empty_text`, `unsigned_thinking`, `empty_compaction`,
      `late_compaction`, `nameless_call`, `input_not_object`, `extra_key`, `too_many_cache_marks`.
    - Messages: `empty_message`, `misplaced_system`, `final_thinking`, `final_space`.
    - What only API version 2026-10-21 refuses: the warnings `sampling_setting`,
      `assistant_document` and `user_citations`.
    - Web tools: `both_domain_lists`, `domain_scheme`, `domain_wildcard`, and the warning
      `domain_path`.
    - With `zdr=True`: `breaks_zdr`, and the warning `may_break_zdr`.
    """
    path: str
    """Where, as the API writes it: `messages.1.content.0`."""
    text: str
    """What is wrong, as a sentence."""
    mend: str
    """What to do about it, as a sentence."""


def error(code: str, path: str, text: str, mend: str) -> Problem:
    return Problem("error", code, path, text, mend)


def newer_version(code: str, path: str, what: str) -> Problem:
    text = f"API version 2026-10-21, which the SDK sends, refuses {what}."
    return Problem("warning", code, path, text, "Remove it, or send version 2023-06-01.")
