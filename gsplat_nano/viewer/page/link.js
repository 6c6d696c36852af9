// The connection to the server. It reconnects, and says why whenever the server does not answer.

const RETRY_MS = 1000;
const PING_MS = 1000, MOST_UNANSWERED_PINGS = 4;
const SILENT = "The viewer is not answering. It may be frozen, or the network may be down.";
const UNREACHABLE = "The viewer cannot be reached. Trying again…";
const REFUSED = "The viewer was restarted with a new token. Open the address that it printed: your view is kept.";
const CLOSE_REASONS = {
  1001: "The viewer was stopped. Start it again: your view is kept.",
  1011: "The viewer failed: its terminal says why. Trying again…",
};

class Link {
  #socket;
  #trouble = "";
  #unansweredPings = 0; // counted, not timed: time also passes while the page is suspended

  // `on` has a handler for each kind of message, and for the link being `lost` or `refused`.
  constructor(on) {
    this.on = on;
    this.#connect();
    setInterval(() => this.#ping(), PING_MS);
  }

  send(kind, fields) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify({ kind, ...fields }));
  }

  #connect() {
    this.#socket = new WebSocket(location.origin.replace("http", "ws") + location.pathname + location.search);
    this.#socket.binaryType = "arraybuffer";
    let inOrder = Promise.resolve();
    this.#socket.onmessage = ({ data }) => {
      const bytes = new Uint8Array(data), end = bytes.indexOf(10);
      const message = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
      const file = new Blob([bytes.subarray(end + 1)]);
      this.#unansweredPings = 0;
      if (this.#trouble) this.#report("");
      if (message.kind !== "pong") inOrder = inOrder.then(() => this.on[message.kind](message, file)).catch(reportError);
    };
    this.#socket.onclose = async ({ code, reason }) => {
      const wasAsleep = reason.startsWith("keepalive"); // a keepalive timeout has the same code as a failure
      this.#report((!wasAsleep && CLOSE_REASONS[code]) || this.#trouble || UNREACHABLE);
      await inOrder;
      this.on.lost();
      // A browser does not tell a page why its WebSocket failed, so ask over HTTP.
      const response = await fetch(location.href).catch(() => null);
      if (response?.status === 403 && this.#trouble !== REFUSED) {
        this.#report(REFUSED);
        this.on.refused();
      }
      setTimeout(() => this.#connect(), RETRY_MS);
    };
  }

  #ping() {
    if (this.#unansweredPings >= MOST_UNANSWERED_PINGS) return this.#report(this.#trouble || SILENT);
    this.#unansweredPings += 1;
    this.send("ping");
  }

  #report(trouble) {
    this.#trouble = trouble;
    document.body.classList.toggle("offline", Boolean(trouble));
    notice("link", trouble);
  }
}
