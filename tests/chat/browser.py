"""The requests that `useChat` makes, by hand, for tests of what a real client would never send."""

import base64
import json

import httpx


def said(text, id="u1", parts=()):
    return {"id": id, "role": "user", "parts": [*parts, {"type": "text", "text": text}]}


def chunks_in(lines):
    return (json.loads(line[6:]) for line in lines if line.startswith("data: {"))


def text_of(chunks):
    return "".join(chunk["delta"] for chunk in chunks if chunk["type"] == "text-delta")


def states(message):
    return [part["state"] for part in message["parts"] if "toolCallId" in part]


def texts(messages):
    return ["".join(part.get("text", "") for part in message["parts"]) for message in messages]


class Browser:
    def __init__(self, url, user="ann", chat="c1"):
        self.url, self.chat = url, chat
        self.http = httpx.Client(headers={"x-user": user}, timeout=25, verify=False)

    def post(self, *messages, **more):
        """The response, with its body still to be read."""
        body = {"id": self.chat, "messages": messages, "trigger": "submit-message", **more}
        return self.http.send(self.http.build_request("POST", self.url, json=body), stream=True)

    def send(self, *messages, **more):
        response = self.post(*messages, **more)
        assert response.status_code == 200, response.read()
        return list(chunks_in(response.iter_lines()))

    def begin(self, *messages, **more):
        """Send, and read up to the first text. Gives the chunks that follow."""
        chunks = chunks_in(self.post(*messages, **more).iter_lines())
        assert any(chunk["type"] == "text-delta" for chunk in chunks)
        return chunks

    def history(self):
        return self.http.get(f"{self.url}/{self.chat}").raise_for_status().json()

    def resume(self):
        """The running turn's chunks, or None."""
        request = self.http.build_request("GET", f"{self.url}/{self.chat}/stream")
        response = self.http.send(request, stream=True).raise_for_status()
        return None if response.status_code == 204 else chunks_in(response.iter_lines())

    def stop(self):
        return self.http.post(f"{self.url}/{self.chat}/stop").status_code

    def answering(self, **changes):
        """The last message, with these changes to the parts of these calls."""
        message = self.history()[-1]
        parts = [part | changes.get(part.get("toolCallId"), {}) for part in message["parts"]]
        return message | {"parts": parts}


def decision(call_id, approved, **more):
    return {
        "state": "approval-responded",
        "approval": {"id": call_id, "approved": approved, **more},
    }


def file(media_type, data, **more):
    url = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return {"type": "file", "mediaType": media_type, "url": url, **more}
