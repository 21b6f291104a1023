import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFailed, onTestFinished } from "vitest";

/** Polls until `check` gives something, and returns that. */
export async function until(
  check,
  what = String(check),
  timeout = Number(process.env.WAIT_MS ?? 60_000),
) {
  const deadline = Date.now() + timeout;
  for (;;) {
    const value = await check();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${what}`);
    await sleep(40);
  }
}

/** Starts a program in a process group of its own, which is killed when the test ends. */
export function start(
  command,
  args,
  { env = {}, input = "", quiet = false, tail = "log", ...options } = {},
) {
  const child = spawn(command, args.map(String), {
    env: { ...process.env, ...env },
    detached: true,
    ...options,
  });
  child.stdin?.on("error", () => {}).end(input);
  const running = {
    pid: child.pid,
    stdout: "",
    stderr: "",
    hasExited: false,
    get log() {
      return running.stdout + running.stderr;
    },
    exited: new Promise((resolve, reject) => {
      child.on("error", reject).on("close", (code, signal) => {
        running.hasExited = true;
        resolve(code ?? signal);
      });
    }),
    logged: (pattern) => until(() => running.log.match(pattern), `${pattern} from ${command}`),
    /** Signals the program alone. */
    stop(signal = "SIGTERM") {
      child.kill(signal);
      return running.exited;
    },
    /** Kills it together with its children, as a power cut would. */
    kill() {
      try {
        if (!running.hasExited) process.kill(-child.pid, "SIGKILL");
      } catch (error) {
        if (error.code !== "ESRCH") throw error;
      }
      return running.exited;
    },
  };
  for (const stream of ["stdout", "stderr"]) {
    child[stream]?.setEncoding("utf8").on("data", (text) => {
      running[stream] += text;
    });
  }
  onTestFinished(() => running.kill());
  if (!quiet)
    onTestFailed(() =>
      console.error(`--- ${command} ${args.join(" ")}\n${running[tail].slice(-2500)}`),
    );
  return running;
}

/** Runs a program to its end. */
export async function run(command, args, options = {}) {
  const running = start(command, args, { quiet: true, ...options });
  const code = await running.exited;
  return { code, stdout: running.stdout, stderr: running.stderr };
}

/** Runs a program that must succeed, and returns its output. */
export async function output(command, args, options = {}) {
  const { code, stdout, stderr } = await run(command, args, options);
  if (code !== 0)
    throw new Error(`${command} ${args.join(" ")} exited with ${code}\n${stdout}${stderr}`);
  return stdout;
}
