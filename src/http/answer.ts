export interface Answer {
  status: number;
  contentType: string;
  text: string;
}

export function jsonAnswer(status: number, body: object): Answer {
  return { status, contentType: "application/json; charset=utf-8", text: `${JSON.stringify(body, undefined, 2)}\n` };
}

export const INTERNAL_ERROR: Answer = jsonAnswer(500, { error: "Internal error: the log has the cause" });
