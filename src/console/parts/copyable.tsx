import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { Unbroken } from "./text.tsx";

/** Text with a button that copies it. `label` follows "Copy" in the button's name. */
export function Copyable({ text, label }: { text: string; label: string }): JSX.Element {
  const code = useRef<HTMLElement>(null);
  const [word, setWord] = useState("Copy");
  const copy = (): void => {
    // navigator.clipboard does not exist on plain HTTP, which is how many private services run.
    if (code.current) getSelection()?.selectAllChildren(code.current);
    const isCopied = document.execCommand("copy");
    if (isCopied) getSelection()?.removeAllRanges();
    setWord(isCopied ? "Copied" : "Selected");
    setTimeout(() => setWord("Copy"), 1500);
  };
  const hasLines = text.includes("\n");
  return (
    <div class="copyable">
      <button type="button" class="small" aria-label={`${word} ${label}`} onClick={copy}>
        {word}
      </button>
      <pre {...(hasLines && { class: "lines", tabIndex: 0 })}>
        <code ref={code}>{hasLines ? text : <Unbroken text={text} />}</code>
      </pre>
    </div>
  );
}
