// Usage: ask_sdk.js BASE_URL QUESTION...
// Prints a count of tokens, and then each answer or error, as the TypeScript SDK gives them.
import Anthropic from "@anthropic-ai/sdk";

const [baseURL, ...questions] = process.argv.slice(2);
const client = new Anthropic({ baseURL, apiKey: "unused", timeout: 1500 });
const results = [(await client.messages.countTokens({ model: "m", messages: [] })).input_tokens];
for (const content of questions) {
  const request = { model: "m", max_tokens: 9, messages: [{ role: "user", content }] };
  const answer = client.messages.stream(request).finalText();
  results.push(await answer.catch((error) => ({ error: error.message })));
}
console.log(JSON.stringify(results));
