import pytest

import streamparse as sp

TEXT = {"type": "text", "text": "a"}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
FETCH = {"type": "web_fetch_20260209", "name": "web_fetch"}


def use(id, type="tool_use", name="lookup", **fields):
    return {"type": type, "id": id, "name": name, "input": {}, **fields}


def answer(id, **fields):
    return {"type": "tool_result", "tool_use_id": id, **fields}


def history(*contents, **fields):
    turns = enumerate(["Go", *contents])
    return {
        "messages": [{"role": ("user", "assistant")[n % 2], "content": c} for n, c in turns],
        **fields,
    }


def tool(base, **fields):
    return {"tools": [base | fields]}


IMAGE = {"type": "image", "source": {"type": "url", "url": "https://a.example/a.png"}}
MARKED = TEXT | {"cache_control": {"type": "ephemeral"}}
SYSTEM = {"role": "system", "content": "Be brief."}
USER, ASSISTANT = history("Hi")["messages"]
SERVER = use("s", "server_tool_use", "web_search")
CODE = [use("c", "server_tool_use", "code_execution"), use("t", caller={"tool_id": "c"})]
IN_CODE = {"tools": [FETCH], "container": "box"}

FAULTY = [
    (history([use("t")]), "call_without_result", "messages.1.content.0"),
    (history([use("t")], "Hi"), "call_without_result", "messages.1.content.0"),
    (history([SERVER], "Hi"), "call_without_result", "messages.1.content.0"),
    (history([TEXT], [answer("t")]), "result_without_call", "messages.2.content.0"),
    (history([use("t")], [answer("t")] * 2), "result_without_call", "messages.2.content.1"),
    (history([SERVER], [answer("s")]), "result_without_call", "messages.2.content.0"),
    (history([answer("s", type="mcp_tool_result")]), "result_without_call", "messages.1.content.0"),
    (history([use("t")], [TEXT, answer("t")]), "result_after_text", "messages.2.content.1"),
    (
        history([SERVER, use("t")], [answer("t"), TEXT]),
        "text_beside_results",
        "messages.2.content.1",
    ),
    (history([SERVER], tools=[FETCH]), "tool_gone", "messages.1.content.0"),
    (history([use("m", "mcp_tool_use", server_name="x")]), "tool_gone", "messages.1.content.0"),
    (history(CODE, [answer("t")], tools=[FETCH]), "container_gone", "container"),
    (
        history(CODE, [answer("t", content=[{}])], **IN_CODE),
        "result_not_text",
        "messages.2.content.0",
    ),
    (history([], "Hi"), "empty_message", "messages.1.content"),
    (history([TEXT | {"text": ""}]), "empty_text", "messages.1.content.0"),
    (history([TEXT | {"index": 0}]), "extra_key", "messages.1.content.0.index"),
    (history([{"type": "thinking"}, TEXT]), "unsigned_thinking", "messages.1.content.0"),
    (history([{"type": "redacted_thinking"}]), "final_thinking", "messages.1.content.0"),
    (history([{"type": "compaction", "content": ""}]), "empty_compaction", "messages.1.content.0"),
    (
        history([{"type": "compaction", "signature": "s"}]),
        "late_compaction",
        "messages.1.content.0",
    ),
    (history([use("t", input="{}")], [answer("t")]), "input_not_object", "messages.1.content.0"),
    (
        history([use("t")], [answer("t", status="running")]),
        "running_without_wait",
        "messages.2.content.0",
    ),
    (
        history([use("t")], [answer("t", status="failed", is_error=True)]),
        "status_with_error",
        "messages.2.content.0",
    ),
    (
        tool(SEARCH, allowed_domains=["a.example"], blocked_domains=["b.example"]),
        "both_domain_lists",
        "tools.0",
    ),
    (
        tool(SEARCH, allowed_domains=["https://a.example"]),
        "domain_scheme",
        "tools.0.allowed_domains.0",
    ),
    (tool(FETCH, blocked_domains=["*.example"]), "domain_wildcard", "tools.0.blocked_domains.0"),
    *[
        (history([use("t")], [answer("t", **fields)]), code, "messages.2.content.0")
        for code, fields in [
            ("empty_error", {"is_error": True}),
            ("empty_error", {"status": "failed", "content": " "}),
            ("error_not_text", {"is_error": True, "content": [TEXT, IMAGE]}),
            ("result_not_blocks", {"content": [{"temp": 3}]}),
            ("result_not_blocks", {"content": {"temp": 3}}),
            ("empty_text", {"content": [TEXT | {"text": ""}]}),
        ]
    ],
    (
        history([use("t")], [answer("t")], [use("t")], [answer("t")]),
        "repeated_id",
        "messages.3.content.0",
    ),
    (history([use("a:0")], [answer("a:0")]), "illegal_id", "messages.1.content.0"),
    (history([use("t", name="")], [answer("t")]), "nameless_call", "messages.1.content.0"),
    (history("Yes?", "\n"), "empty_message", "messages.2.content"),
    (history("Yes?", ["Hi"]), "not_a_block", "messages.2.content.0"),
    (history("Answer: "), "final_space", "messages.1.content"),
    (
        history(
            [MARKED],
            system=[MARKED] * 2,
            tools=[SEARCH | MARKED],
            cache_control={"type": "ephemeral"},
        ),
        "too_many_cache_marks",
        "messages.1.content.0.cache_control",
    ),
    ({"messages": [SYSTEM, USER]}, "misplaced_system", "messages.0"),
    ({"messages": [USER, SYSTEM, USER]}, "misplaced_system", "messages.1"),
    ({"messages": [USER, ASSISTANT, SYSTEM]}, "misplaced_system", "messages.2"),
]
FINE = [
    {},
    {"messages": [5, {"role": [], "content": [None, {"type": {}}]}], "tools": 3},
    history([SERVER], tools=[SEARCH]),
    history([SERVER, use("t")], [answer("t")], tools=[SEARCH]),
    history([use("t")], [answer("t"), TEXT]),
    history(CODE, [answer("t")], **IN_CODE),
    history([use("x", "server_tool_use", "future_tool")]),
    history([TEXT], [answer("t")], thread={"type": "continue"}),
    tool(SEARCH, allowed_domains=["a.example/*/b"], blocked_domains=None),
    tool(FETCH),
    history([{"type": "compaction", "tool_changes": [{}]}, SERVER]),
    {"messages": [USER, SYSTEM, ASSISTANT, USER, SYSTEM]},
    {"messages": [SYSTEM, USER], "model": "other-v2", "temperature": 1},
    history([{"type": "thinking"}, use("a:0")], [answer("a:0")], model="other-v2"),
    history([TEXT | {"text": ""}, use("t"), TEXT | {"text": " "}], resumption={"token": "tok"}),
    history([use("t", input={"content": [MARKED] * 5})], [answer("t")]),
    history(workspace_id="w", user_profile_id="u"),
]


@pytest.mark.parametrize(("request_", "code", "path"), FAULTY)
def test_errors(request_, code, path):
    [problem] = sp.check_request(request_)
    assert (problem.severity, problem.code, problem.path) == ("error", code, path)


@pytest.mark.parametrize("request_", FINE)
def test_what_is_legal_or_unknown_passes(request_):
    assert sp.check_request(request_) == []


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        (history(temperature=0), "sampling_setting"),
        (history(extra_body={"top_k": 5}), "sampling_setting"),
        (history([IMAGE | {"type": "document"}]), "assistant_document"),
        (history("Yes?", [TEXT | {"citations": [{}]}]), "user_citations"),
        (history([use("t")], [answer("t", content=[{"type": "new"}])]), "result_not_blocks"),
    ],
)
def test_what_only_some_versions_refuse_is_a_warning(request_, code):
    assert [(p.severity, p.code) for p in sp.check_request(request_)] == [("warning", code)]


def test_a_path_for_web_fetch_is_a_warning():
    [problem] = sp.check_request(tool(FETCH, allowed_domains=["a.example/docs"]))
    assert (problem.severity, problem.mend) == ("warning", "Write 'a.example'.")


@pytest.mark.parametrize(
    ("request_", "severities"),
    [
        (tool(SEARCH), []),
        (tool(FETCH), ["error"]),
        (tool(FETCH, allowed_callers=["direct"]), []),
        (tool(FETCH, allowed_callers=["direct", "code_execution_20260120"]), ["error"]),
        (tool(SEARCH, allowed_callers=["code_execution_20260120"]), ["warning"]),
    ],
)
def test_zero_data_retention(request_, severities):
    assert [problem.severity for problem in sp.check_request(request_, zdr=True)] == severities
