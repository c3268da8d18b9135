export interface Answer {
  status: number;
  contentType: string;
  text: string;
  headers?: Record<string, string>;
}

export function jsonAnswer(status: number, body: object, headers?: Answer["headers"]): Answer {
  const text = `${JSON.stringify(body, undefined, 2)}\n`;
  return { status, contentType: "application/json; charset=utf-8", text, headers };
}
