import type { AgentView } from "./token-view.ts";

/** Whether an agent still lets in this secret, and has been given the next. */
export function holdsNewerSecret(agent: AgentView | undefined, secretId: string): boolean {
  return agent?.secretId === secretId && agent.newestSecretId !== secretId;
}
