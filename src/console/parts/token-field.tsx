import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { keyRefusal, type Reading, readPaste } from "../pasted.ts";
import { fleetKey } from "../service/keys.ts";
import { type FieldProps, TextField } from "./inputs.tsx";
import { Mono } from "./text.tsx";

interface TokenFieldProps extends Pick<FieldProps, "label" | "type" | "placeholder" | "required"> {
  /** What it holds at first. */
  first?: string;
  onReading(reading: Reading): void;
  /** The person has picked one of several tokens. */
  onPick?(reading: Reading): void;
  /** What stands beside the input. */
  children: JSX.Element | JSX.Element[];
}

/** A row with a field for whatever names a token. What is typed or pasted stays in here, and only its reading leaves. */
export function TokenField(props: TokenFieldProps): JSX.Element {
  const { first = "", onReading, onPick, children, ...field } = props;
  const [{ shown, reading }, setState] = useState({
    shown: first,
    reading: { text: first } as Reading,
  });
  const input = useRef<HTMLInputElement>(null);

  function take(next: Reading, typed = next.text): void {
    setState({ shown: typed, reading: next });
    onReading(next);
  }
  // The admin's key may have any shape.
  const read = (text: string): Reading =>
    fleetKey() && text.trim() === fleetKey() ? keyRefusal : readPaste(text, location.host);
  // An input drops line breaks, after which one comment would swallow the rest of a file.
  function takeLines(event: Event, data: DataTransfer | null): void {
    const text = data?.getData("text") ?? "";
    if (!/[\r\n]/.test(text.trim())) return;
    event.preventDefault();
    take(read(text));
  }
  function pick(token: string): void {
    const picked = { text: token, isToken: true };
    take(picked);
    input.current?.focus();
    onPick?.(picked);
  }

  const { problem, candidates = [] } = reading;
  return (
    <>
      <div class="row finder">
        <TextField
          {...field}
          value={shown}
          inputRef={input}
          onValue={(text) => take(read(text), text)}
          onPaste={(event) => takeLines(event, event.clipboardData)}
          onDrop={(event) => takeLines(event, event.dataTransfer)}
        />
        {children}
      </div>
      {problem && (
        <p class="notice warn" role="status">
          {problem}
          {candidates.length > 0 && " Pick the token that you mean:"}
        </p>
      )}
      {candidates.length > 0 && (
        <div class="row tight">
          {candidates.map((token) => (
            <button key={token} type="button" onClick={() => pick(token)}>
              <Mono text={token} />
            </button>
          ))}
        </div>
      )}
    </>
  );
}
