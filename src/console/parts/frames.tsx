import type { ComponentChildren, JSX } from "preact";
import { Prose, type Tone } from "./text.tsx";
import { capitalised, sentenceOf } from "./words.ts";

function focusUnlessWorking(heading: HTMLElement | null): void {
  if (!document.activeElement?.closest("main")) heading?.focus();
}

/** A page's title. It takes the focus when it appears, so that a screen reader tells of the new page. */
export function PageTitle({ children }: { children: ComponentChildren }): JSX.Element {
  return (
    <h1 tabIndex={-1} ref={focusUnlessWorking}>
      {children}
    </h1>
  );
}

interface CardProps {
  title: string;
  kind?: "slim" | "attention" | undefined;
  children: ComponentChildren;
}

/** A titled card. */
export function Card({ title, kind, children }: CardProps): JSX.Element {
  return (
    <section class={kind ? `card ${kind}` : "card"}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** A paragraph in a colour. */
export function Notice({
  tone,
  children,
}: {
  tone: Tone;
  children: ComponentChildren;
}): JSX.Element {
  return <p class={`notice ${tone}`}>{children}</p>;
}

function bringIntoView(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}

/** Something went wrong. One in a form is brought into view, for a small screen. */
export function Alert({ message, isInForm }: { message: string; isInForm?: boolean }): JSX.Element {
  return (
    <p class="notice bad" role="alert" ref={isInForm ? bringIntoView : null}>
      <Prose text={capitalised(message)} />
    </p>
  );
}

/** A live page has lost the service. Nothing, without an error. */
export function OutOfDate({ error }: { error: Error | undefined }): ComponentChildren {
  return (
    error && (
      <Alert
        message={`${sentenceOf(error.message)} What is shown may be out of date; trying again.`}
      />
    )
  );
}

/** Something is on its way. */
export function Loading({ what }: { what: string }): JSX.Element {
  return (
    <p class="card empty loading" role="status">
      {`Loading ${what}…`}
    </p>
  );
}
