import { findUrlFault, type UrlFault } from "../../etcd/urls.ts";
import { commaList } from "../../text/list.ts";
import { asWritten, startsDeferred, withStandIn } from "../deferred.ts";
import { fault, show, withoutLogin } from "../faults.ts";
import type { Value } from "../launch/launch.ts";
import type { ConfigFault } from "../node-config.ts";
import { joinedFlag } from "./stray-word.ts";

type Values = ReadonlyMap<string, Value>;
type Problem = [ConfigFault["severity"], ConfigFault["code"], string];

const urlSetting = /^(?:(?:initial-)?advertise|listen)-[a-z-]+-urls$|^initial-cluster$/;
const placeholder =
  /[<>]|\{\{|(?:^|\/)(?:(?:discovery[-_])?token|your[\w-]{0,30}|(?:change|replace)[-_]?me|x{3,64}|\.\.\.)\/?$/i;
// Word processors and web pages put these in; the last stands for bytes that are not UTF-8.
const oddCharacter = /[\u00A0\u200B-\u200F\u2013\u2014\u2018-\u201F\uFEFF\uFFFD]/;

const urlFixes: Record<UrlFault["code"], string> = {
  "unexpanded-variable": "Write its value in its place",
  "no-scheme": "Add it",
  "empty-host": "Set that variable, or write the address",
  malformed: "Correct it",
};

function urlProblems(name: string, text: string): Problem[] {
  // A password may hold a comma, so with one about, only a new URL ends an item.
  const items = text.includes("@") ? text.split(/,(?=(?:[\w.-]+=)?\w+:\/\/)/) : commaList(text);
  return items.flatMap((item): Problem[] => {
    const url = withoutLogin(name === "initial-cluster" ? item.replace(/^[^=]*=/, "") : item);
    if (/<[^<>]+>/.test(url.slice(0, 300))) {
      const problem = `${show(url)} holds a placeholder. Write the real value in its place`;
      return [["error", "url-unexpanded-variable", problem]];
    }
    // A deferred variable may hold the scheme, or the port along with the host.
    const filled = withStandIn(url, "1").replace(/\/\/1$/, "//1:1");
    if (startsDeferred(url) && !/^1:\d+$/.test(filled)) return [];
    const found = findUrlFault(filled);
    if (!found) return [];
    const message = found.message.replace(JSON.stringify(filled), () => show(url));
    return [["error", `url-${found.code}`, `${message}. ${urlFixes[found.code]}`]];
  });
}

function discoveryProblems(name: string, text: string): Problem[] {
  const filled = withoutLogin(withStandIn(text, "1"));
  const error = (code: ConfigFault["code"], problem: string): Problem[] => [
    ["error", code, `${show(text)} ${problem}`],
  ];
  if (placeholder.test(filled)) {
    return error("discovery-placeholder", "is a placeholder; put in the one that /new gave you");
  }
  if (/[${}]/.test(filled)) {
    return error(
      "url-unexpanded-variable",
      "holds a variable that was never filled in; write its value in its place",
    );
  }
  if (name !== "discovery" || startsDeferred(text)) return [];
  if (/\/new\/?(?:\?|$)/.test(filled)) {
    return error("discovery-invalid", "makes tokens; fetch it once and give every node the answer");
  }
  if (!/^https?:\/\/[^\s/"']+\/+[^\s/"'][^\s"']*$/i.test(filled)) {
    return error(
      "discovery-invalid",
      "is not of the form http(s)://HOST/TOKEN; put in the whole URL that /new gave you",
    );
  }
  if (!filled.endsWith("/")) return [];
  const problem = `${show(text)} has a trailing slash, which changes every member id and the cluster id; write the URL the same way on every node`;
  return [["warning", "discovery-trailing-slash", problem]];
}

/** What a value has caught of the text around it. */
function slipIn(text: string): string | undefined {
  if (/(?:^|[\s,\d])\\$|\\\s|,\\/.test(text) && !/^[A-Za-z]:\\/.test(text))
    return "with a backslash that continues no line and stays in the value. Remove it";
  if (/\S--(?:data-dir|listen-|initial-|advertise-)/.test(text))
    return `with the next flag in it. ${joinedFlag}`;
  if (/\sETCD_[A-Z_]+=/.test(text))
    return "as a backslash or a quote joins the next line to it. End the value on its own line";
  return /^=./.test(text) ? 'as a space stands before the "=". Remove that space' : undefined;
}

function valueProblems(name: string, text: string): Problem[] {
  if (oddCharacter.test(text) && !name.includes("password")) {
    const problem =
      "holds a typographic quote or dash, an invisible character, or bytes that are not UTF-8; type it again";
    return [["warning", "config-ambiguous", problem]];
  }
  const slip = name.includes("password") ? undefined : slipIn(asWritten(text));
  if (slip) return [["error", "config-ambiguous", `is ${show(text)}, ${slip}`]];
  if (urlSetting.test(name)) return urlProblems(name, text);
  if (name === "discovery" || name === "discovery-token") return discoveryProblems(name, text);
  if (name === "force-new-cluster" && /^(?:1|t|true|yes|on)$/i.test(asWritten(text))) {
    const problem = "is on, so every restart drops all other members; remove it";
    return [["error", "force-new-cluster-left-on", problem]];
  }
  const [literal] = /\$(?:[{(]\w+[})]|[A-Z_]\w*)/.exec(withStandIn(text, "")) ?? [];
  if (literal && /^name$|-(?:dir|file|token|state)$/.test(name)) {
    const problem = `holds ${literal}, which nothing fills in there, so etcd gets it as written. Write its value in its place`;
    return [["warning", "config-literal-variable", problem]];
  }
  return [];
}

function bootstrapFaults(values: Values, isOpenEnded: boolean): ConfigFault[] {
  const [url, token, endpoints] = ["", "-token", "-endpoints"].map((suffix) =>
    values.get(`discovery${suffix}`),
  );
  const used = url ?? token ?? endpoints;
  if (!used) return [];
  const faults: ConfigFault[] = [];
  const add = (code: ConfigFault["code"], problem: string, { source }: Value = used): void => {
    faults.push(fault("error", code, source, problem));
  };
  for (const rival of ["initial-cluster", "discovery-srv"].filter((name) => values.has(name))) {
    const problem = `discovery is set together with ${rival}, so etcd exits; remove one of them`;
    add("discovery-with-initial-cluster", problem, values.get(rival));
  }
  const state = values.get("initial-cluster-state");
  if (asWritten(state?.text ?? "") === "existing") {
    const problem = `discovery is set with initial-cluster-state "existing", so etcd exits on an empty data dir; to join a running cluster, use initial-cluster in place of discovery`;
    add("discovery-with-existing-state", problem, state);
  }
  if (url && (token || endpoints)) {
    add("discovery-v2-and-v3", "discovery (v2) is set together with v3 discovery; remove one");
  } else if (!url && !(token && endpoints) && !isOpenEnded) {
    add(
      "discovery-v3-incomplete",
      "discovery-token and discovery-endpoints work only together; set both",
    );
  }
  return faults;
}

/** The mistakes in the settings that are in force. None of them may be empty. */
export function valueFaults(values: Values, isOpenEnded: boolean): ConfigFault[] {
  const ofValues = [...values].flatMap(([name, { text, source }]) =>
    valueProblems(name, text).map(([severity, code, problem]) =>
      fault(severity, code, source, `${name} ${problem}`),
    ),
  );
  return [...ofValues, ...bootstrapFaults(values, isOpenEnded)];
}
