/** The kinds of file that are not YAML or JSON. */
type LineKind = "systemd-unit" | "environment-file" | "script" | "flags-file";

const ofUnit =
  /^(?:\[(?:Service|Unit|Install)\]|(?:ExecStart|EnvironmentFile)\s*=|Environment=["']?\w+=)/i;
/** A pasted Markdown fence counts too, since the YAML reader names it. */
const startsYaml = /^(?:---|```|[{[]|- |["']?[\w.-]+["']?:(?:\s|$))/;
const assignment = /^(?:export\s+)?\w+\s*=/;
/** A line that runs etcd, the agent or a container, or that opens a here-document. */
const command =
  /(?:^|[\s/])(?:etcd[23]?\s+[-\\]|(?:docker|podman|nerdctl)\s+(?:container\s+)?(?:run|create)\s|muster\s+(?:run|install)\s|install\.sh\s*\|)|^(?:(?:exec|sudo|nohup)\s+)*[\w./]*\betcd\s*(?:$|[&>$"])|\b(?:cat|tee)\b[^<]*<</;

function isCommand(line: string): boolean {
  // What an assignment holds in quotes is no command.
  return command.test(line.slice(0, 1000).replace(/=(["']).*?(?:\1|$)/g, "="));
}

/** The kind of a file made of lines. YAML may hold such lines, but never first. */
export function lineKind(text: string): LineKind | undefined {
  const lines = text
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => /^[^#;]/.test(line));
  const [first] = lines;
  // A package's environment file may hold nothing but comments.
  if (first === undefined) return "environment-file";
  if (/^--?[a-z]/.test(first)) return "flags-file";
  // The YAML reader names a // comment, such as one above JSON.
  const isYaml = startsYaml.test(lines.find((line) => !line.startsWith("//")) ?? "");
  if (!ofUnit.test(first) && !isYaml && lines.some(isCommand)) return "script";
  const isOnlyVariables = lines.every((line) => assignment.test(line) || /^set [-+]/.test(line));
  if (text.startsWith("#!") && !isOnlyVariables) return "script";
  const startsSo = /^\[[\w ]+\]$/.test(first) || assignment.test(first);
  if (!startsSo && !/^(?:\[Service\]|(?:export )?ETCD_\w+=)/m.test(text)) return undefined;
  return lines.some((line) => ofUnit.test(line)) ? "systemd-unit" : "environment-file";
}

/** Whether the file is the source of a configuration, which Jinja, ERB or Go has yet to fill in. */
export function isTemplate(path: string, text: string, kind: LineKind | undefined): boolean {
  if (/\.(?:j2|jinja2?|tm?pl|erb|template)$/.test(path)) return /\{\{|\{%|<%/.test(text);
  // A YAML file may carry a template for some other program. Helm's own shows by its values.
  if (kind === undefined) return /\{\{-? ?(?:if )?\.(?:Values|Release)\./.test(text);
  if (/\{%-? ?(?:if|for|set)\b|<%[=-]? /.test(text)) return true;
  // Elsewhere a stray `{{ name }}` is a mistake. Docker's own formats are no template.
  return kind === "script" && /\{\{ ?(?!(?:json|index|range|end)\b)[a-z_]/i.test(text);
}
