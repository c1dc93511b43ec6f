"""The API's own words, which are all that anonymising keeps. Whatever is not here is replaced."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


EVENTS = _words("""
    message_start message_delta message_stop content_block_start content_block_delta
    content_block_stop ping error message
""")
SERVER_TOOLS = _words("""
    advisor bash bash_code_execution code_execution computer memory str_replace_based_edit_tool
    str_replace_editor text_editor text_editor_code_execution tool_search tool_search_tool_bm25
    tool_search_tool_regex web_fetch web_search
""")
_TYPES = _words("""
    text thinking redacted_thinking connector_text compaction fallback fallback_message image
    document container_upload tool_use server_tool_use mcp_tool_use tool_result mcp_tool_result
    mcp_tool_listing mcp_toolset tool_reference search_result browser_state signature citations
    input_json char_location page_location content_block_location search_result_location
    web_search_result_location advisor_message advisor_redacted bash_code_execution_output
    code_execution_output encrypted_code_execution text_editor_code_execution_create
    text_editor_code_execution_str_replace text_editor_code_execution_view tool_search_tool_search
    base64 url file content direct ephemeral enabled disabled adaptive auto any tool none custom
    json_schema approximate refusal clear_thinking clear_tool_uses compact
    api authentication billing invalid_request not_found overloaded permission rate_limit timeout
    request_too_large canceled expired throttlingException validationException
    internalServerException modelStreamErrorException modelTimeoutException
    serviceUnavailableException
""")
# A type's endings decide how its block is read, so they stay even where the rest is unknown.
TYPE_PARTS = re.compile(
    r"(incomplete_|)(.*?)((?:_tool_use|_tool_result|_result|_delta|)(?:_error|_202\d{5}|))", re.S
)
# The parser numbers an id that came twice, and a later request must still name that call.
ID_PARTS = re.compile(
    r"((?:call_|)(?:msg_|req_|toolu_|srvtoolu_|mcptoolu_|))(.*?)((?:_\d\d?)?)", re.S
)
ID_KEYS = _words("id tool_use_id tool_id request_id")
NAME_KEYS = _words("name tool_name server_name mcp_server_name toolset_name model index")
MODEL = re.compile(r"claude(-(opus|sonnet|haiku|fable|mythos|latest|\d|202\d{5})){1,5}")

VALUES = {
    "type": _TYPES | EVENTS | SERVER_TOOLS,
    "role": _words("user assistant system"),
    "stop_reason": _words("""
        end_turn tool_use stop_sequence max_tokens pause_turn compaction refusal server_timeout
        schema_enforcement_failed model_context_window_exceeded
    """),
    "status": _words("running completed failed"),
    "error_code": _words("""
        unavailable too_many_requests max_uses_exceeded invalid_input invalid_tool_input overloaded
        query_too_long request_too_large url_too_long url_not_allowed url_not_accessible
        unsupported_content_type execution_time_exceeded container_expired file_not_found
        output_file_too_large prompt_too_long model_not_found contract_spend_limit_reached
        enforced_spend_limit_reached
    """),
    "media_type": _words("application/pdf image/gif image/jpeg image/png image/webp text/plain"),
    "service_tier": _words("auto batch priority standard standard_only"),
    "effort": _words("low medium high xhigh max"),
    "display": _words("omitted summarized"),
    "ttl": _words("5m 1h"),
}
COUNTS = _words("""
    input_tokens output_tokens cache_creation_input_tokens cache_read_input_tokens thinking_tokens
    ephemeral_5m_input_tokens ephemeral_1h_input_tokens web_search_requests web_fetch_requests
""")
SETTINGS = _words("index max_tokens budget_tokens temperature top_p top_k max_uses return_code")
"""With `COUNTS`, the keys whose numbers stay."""
CONTAINERS = _words("""
    message messages system content content_block delta usage cache_creation server_tool_use
    output_tokens_details iterations error details citation citations source caller tools
    tool_choice thinking cache_control container context_management edits applied_edits mcp_servers
    output_config output_format format stop_details incomplete_content tool_references from to
""")
"""The keys that hold more of the API's objects. What any other key holds is the user's data."""
_OTHER_KEYS = _words("""
    text partial_json input signature data is_error stop_sequence stop_sequences stream
    metadata description input_schema input_examples schema strict defer_loading
    eager_input_streaming allowed_callers allowed_domains blocked_domains user_location url title
    page_age retrieved_at encrypted_content encrypted_index encrypted_stdout cited_text context
    document_index document_title start_char_index end_char_index start_page_number end_page_number
    start_block_index end_block_index search_result_index file_id stdout stderr expires_at enabled
    inference_geo incomplete replayed resumption token connector_text authorization_token
    disable_parallel_tool_use
""")
KEYS = _OTHER_KEYS.union(ID_KEYS, NAME_KEYS, VALUES, COUNTS, SETTINGS, CONTAINERS)

HEADERS = {
    "content-type": re.compile(
        r"(application/json|text/(event-stream|html|plain))(; ?charset=utf-8)?", re.I
    ),
    "anthropic-version": re.compile(r"2023-0[16]-01"),
    "retry-after": re.compile(r"[0-9.]{1,7}"),
    "retry-after-ms": re.compile(r"[0-9.]{1,9}"),
    "x-should-retry": re.compile(r"true|false"),
    "anthropic-beta": re.compile(""),
}
"""The headers that stay, each with as much of its value as matches."""
URL_PARTS = re.compile(
    r"(https://api\.anthropic\.com(?=/)|https?://|)(.*?)((?:/v1/messages(?:/count_tokens)?)?)", re.S
)
NOTICES = _words("paused run_failed stray_line no_response superseded synthetic interrupted")
_PARTS = frozenset("_".join(KEYS.union(*VALUES.values())).split("_"))


def is_made_of_api_words(text: str) -> bool:
    return _PARTS.issuperset(filter(None, text.split("_")))
