// Subscriptions over graphql-transport-ws, and the one that keeps the screen current.

import { ENDPOINT } from './api.js';
import { credentials } from './tokens.js';

const PING_MS = 20_000;
const MAX_PAUSE_MS = 10_000;
/** A connection that is cut after this long was sound, and something on the way has limited its time. */
const SOUND_AFTER_MS = 2000;

/**
 * Subscribes again at once when a proxy cuts a sound connection, as Knative's does every five minutes.
 * @param {{query: string, variables?: Record<string, unknown>}} operation
 * @param {(payload: {data?: unknown, errors?: Fault[]}) => void} onNext
 * @param {(cause: string) => void} onEnd Called once, unless the subscription is stopped first.
 * @returns {() => void} Stops it.
 */
export function subscribe(operation, onNext, onEnd) {
  const open = () => openSocket(operation, onNext, onEnd, () => (stop = open()));
  let stop = open();
  return () => stop();
}

/**
 * @param {{query: string, variables?: Record<string, unknown>}} operation
 * @param {(payload: {data?: unknown, errors?: Fault[]}) => void} onNext
 * @param {(cause: string) => void} onEnd
 * @param {() => void} onCut Called in place of `onEnd` if a sound connection closes without a reason.
 * @returns {() => void} Stops it.
 */
function openSocket(operation, onNext, onEnd, onCut) {
  let acknowledgedAt = Infinity;
  const socket = new WebSocket(ENDPOINT.href.replace(/^http/, 'ws'), 'graphql-transport-ws');
  const send = (/** @type {object} */ message) => socket.send(JSON.stringify(message));
  const stop = () => {
    clearInterval(watchdog);
    socket.onmessage = socket.onclose = null;
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
  };
  const end = (/** @type {string} */ cause) => {
    stop();
    onEnd(cause);
  };
  // A connection that died without a word would otherwise pass for a quiet cluster.
  let heard = false;
  const watchdog = setInterval(() => {
    if (!heard) return end('The connection went silent.');
    heard = false;
    send({ type: 'ping' });
  }, PING_MS);

  socket.onopen = () => send({ type: 'connection_init', payload: credentials() });
  socket.onclose = (event) => {
    if (event.reason || performance.now() - acknowledgedAt < SOUND_AFTER_MS) {
      end(event.reason || 'The connection closed.');
    } else {
      stop();
      onCut();
    }
  };
  socket.onmessage = (event) => {
    heard = true;
    const { type, payload } = JSON.parse(event.data);
    if (type === 'connection_ack') {
      acknowledgedAt = performance.now();
      send({ type: 'subscribe', id: '1', payload: operation });
    } else if (type === 'ping') send({ type: 'pong' });
    else if (type === 'next') onNext(payload);
    else if (type === 'error') end(payload[0]?.message ?? 'The subscription was refused.');
    else if (type === 'complete') end('The subscription ended.');
  };
  return stop;
}

/**
 * Calls back whenever something may have changed, and connects again for as long as it takes.
 * @param {(isLive: boolean) => void} onPulse While it is not live, it is called after each failed try.
 * @returns {() => void} Stops it.
 */
export function followPulse(onPulse) {
  let failures = 0;
  let timer = 0;
  let stop = connect();

  function connect() {
    return subscribe(
      { query: 'subscription { pulse }' },
      ({ errors }) => {
        if (errors) return;
        failures = 0;
        onPulse(true);
      },
      () => {
        const pause = Math.min(MAX_PAUSE_MS, 500 * 2 ** failures++) * (0.75 + Math.random() / 4);
        timer = setTimeout(() => (stop = connect()), pause);
        onPulse(false);
      },
    );
  }

  return () => {
    clearTimeout(timer);
    stop();
  };
}
