import type { ComponentChildren, JSX } from "preact";

/** Values under their names, side by side. One that is empty is left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): JSX.Element {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([term, value]) =>
          value && (
            <div key={term}>
              <dt>{term}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
