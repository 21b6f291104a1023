import type { ComponentChildren, JSX } from "preact";
import { secretLike } from "../../text/mask.ts";
import { longestPiece, longPiece, piecesOf, wholeWord } from "./pieces.ts";

/** A colour, and what it means. `good` is for a healthy cluster and nothing else. */
export type Tone = "good" | "warn" | "bad" | "info" | "plain";

function Piece({ text }: { text: string }): JSX.Element {
  return (
    <>
      {text.length > longestPiece ? (
        text
      ) : (
        <span class={text.length > longPiece ? "piece long" : "piece"}>{text}</span>
      )}
      <wbr />
    </>
  );
}

/** Text in which no line ends inside an id, an address or a flag. Anything but text is left as it is. */
export function Unbroken({ text }: { text: ComponentChildren }): ComponentChildren {
  if (typeof text !== "string") return text;
  return text.split(/(\s+)/).map((word) => {
    if (!wholeWord.test(word)) return word;
    const pieces = piecesOf(word).map((piece) => <Piece text={piece} />);
    // In the letters of prose, a token is wider than a phone.
    return word.match(secretLike) ? (
      <samp class="whole">{pieces}</samp>
    ) : (
      <span class="whole">{pieces}</span>
    );
  });
}

/** The service's text, with its own commands as code and its times in the viewer's zone. A name's backticks stay as they are. */
export function Prose({ text }: { text: string }): ComponentChildren {
  const parts = text.split(
    /(`(?:(?:muster|etcdctl|member)(?: [\w. -]+)?|proxy|openssl rand -hex 32|--(?:grpc-)?host)`|\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z)/,
  );
  return parts.map((part, index) => {
    if (index % 2 === 0) return <Unbroken text={part} />;
    return part.startsWith("`") ? <Mono text={part.slice(1, -1)} /> : <Clock time={part} />;
  });
}

/** A short label in a colour that carries the same meaning. */
export function Badge({
  text,
  tone = "plain",
}: {
  text: string;
  tone?: Tone | undefined;
}): JSX.Element {
  return <span class={`badge ${tone}`}>{text}</span>;
}

/** Text that is copied letter for letter, or a dash for none. */
export function Mono({ text }: { text: string | null }): ComponentChildren {
  return text ? (
    <code>
      <Unbroken text={text} />
    </code>
  ) : (
    "–"
  );
}

/** URLs, one a line. */
export function UrlList({ urls }: { urls: readonly string[] }): ComponentChildren {
  return urls.map((url) => (
    <div key={url}>
      <Mono text={url} />
    </div>
  ));
}

/** A time in the viewer's zone. */
export function Clock({ time }: { time: string }): JSX.Element {
  return (
    <time dateTime={time} title={time}>
      {new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })}
    </time>
  );
}

/** A line in small print. */
export function SmallLine({ children }: { children: ComponentChildren }): JSX.Element {
  return (
    <div>
      <small>
        <Unbroken text={children} />
      </small>
    </div>
  );
}
