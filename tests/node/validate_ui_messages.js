// Prints what `validateUIMessages` of `ai` 6 and 7 have against a list of messages.
import { json } from "node:stream/consumers";
import { safeValidateUIMessages as six } from "ai";
import { safeValidateUIMessages as seven } from "ai7";

const messages = await json(process.stdin);
const results = await Promise.all([six({ messages }), seven({ messages })]);
console.log(JSON.stringify(results.flatMap(({ error }) => error?.cause?.message ?? error?.message ?? [])));
