// A call as the command that a script would run. The key stays out of it.

import { methodOf, urlOf } from "./api.js";

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

export function curlOf(call) {
  const method = methodOf(call);
  const lines = [
    `curl ${method === "GET" ? "" : `-X ${method} `}${quoted(urlOf(call))}`,
    `-H "Authorization: Bearer $KEY"`,
    call.accept && `-H ${quoted(`Accept: ${call.accept}`)}`,
    call.body && `-H 'Content-Type: application/json'`,
    call.body && `-d ${quoted(JSON.stringify(call.body, null, 2))}`,
    call.file && `--data-binary ${quoted(`@${call.file.name}`)}`,
    call.saveAs && `-o ${quoted(call.saveAs)}`,
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}
