// The AI SDK's `streamText`, as its guide for Node's HTTP server has it.
import { createAnthropic } from "@ai-sdk/anthropic";
import { convertToModelMessages, streamText } from "ai";
import { MAX_TOKENS, MODEL, serve } from "./serve.js";

const model = createAnthropic({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v1` })(MODEL);

serve(async (body, response) => {
  const messages = await convertToModelMessages(body.messages);
  const result = streamText({ model, messages, maxOutputTokens: MAX_TOKENS });
  result.pipeUIMessageStreamToResponse(response);
});
