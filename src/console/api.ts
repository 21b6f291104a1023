/** A refusal by the service, or with the code `unreachable` the lack of an answer. */
export class ApiError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

interface Options {
  method?: "POST" | "DELETE";
  key?: string;
  body?: object;
}

/** The API's path for a token. */
export function pathOf(token: string): string {
  return `tokens/${encodeURIComponent(token)}`;
}

/** Calls a route below `/api/v1`. A key travels in a header only. */
export async function call<Answer>(
  path: string,
  { method, key, body }: Options = {},
): Promise<Answer> {
  if (key && !/^[!-~]+$/.test(key))
    throw new ApiError(
      "unauthorized",
      "That is not a key: it holds a space or an unusual character.",
    );
  const unreachable = (): never => {
    throw new ApiError("unreachable", "The service cannot be reached.");
  };
  const response = await fetch(new URL(`../api/v1/${path}`, import.meta.url), {
    method: method ?? "GET",
    headers: {
      ...(key ? { Authorization: `Bearer ${key}` } : {}),
      ...(body ? { "Content-Type": "application/json" } : {}),
    },
    body: body ? JSON.stringify(body) : null,
    signal: AbortSignal.timeout(10_000),
  }).catch(unreachable);
  const answer = response.status === 204 ? {} : await response.json().catch(unreachable);
  if (response.ok) return answer as Answer;
  throw new ApiError(
    answer.code,
    answer.code === "unauthorized" && key ? "That key is not accepted." : answer.detail,
  );
}
