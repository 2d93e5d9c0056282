// Chromium on the console. A walk fails on any error in the page, any breach of its policy, and any foreign request.

import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';

import { load } from './packages.js';

/** Generous, since it only decides how long a failure takes. */
const PATIENCE_MS = 90_000;
const QUIET = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((name) => `--disable-${name}`);

export const url = process.env.CHANDLER_URL;

const input = createInterface({ input: process.stdin });
const replies = input[Symbol.asyncIterator]();

/** Has the Rust test that started this one do something, and returns its reply. */
export async function request(step) {
  console.log(step);
  return (await replies.next()).value;
}

export async function until(what, holds) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await holds());) {
    assert.ok(Date.now() < deadline, `timed out waiting until ${what}`);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

let version = 1000;

/** Posts an object as an ApiServerSource would. */
export async function send(object, action = 'update') {
  const metadata = { uid: `uid-${object.metadata.name}`, resourceVersion: String(++version), ...object.metadata };
  const event = {
    specversion: '1.0',
    id: String(version),
    source: 'test',
    type: `dev.knative.apiserver.resource.${action}`,
    data: { ...object, metadata },
  };
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/cloudevents+json' },
    body: JSON.stringify(event),
  });
  assert.equal(response.status, 202, await response.text());
}

class Tab {
  /** Errors in the page that the walk brings about on purpose. */
  expected = [];
  requests = [];

  constructor(page, base) {
    Object.assign(this, { page, base, keyboard: page.keyboard });
  }

  async open(path, title) {
    await this.page.goto(`${this.base}/#${path}`);
    await this.isAt(title);
  }

  isAt(title) {
    return until(
      `the page is ${title}`,
      async () =>
        (await this.page.title()) === `${title} · chandler` &&
        !(await this.page.locator('#console[aria-busy]').count()),
    );
  }

  async signIn(token) {
    this.expected.push(/status of 401/);
    await this.open('/', 'Sign in');
    await this.page.getByLabel('Token').fill(token);
    await this.keyboard.press('Enter');
    await this.isAt('Overview');
  }

  has(button) {
    return this.page.getByRole('button', { name: button, exact: true }).count();
  }

  text(selector = 'main') {
    return this.page.locator(selector).first().innerText();
  }

  async shows(...texts) {
    for (const text of texts) await until(`it shows ${text}`, async () => (await this.text('body')).includes(text));
  }

  async lacks(...texts) {
    for (const text of texts) await until(`it lacks ${text}`, async () => !(await this.text('body')).includes(text));
  }

  card(name) {
    return this.page.getByRole('region', { name, exact: true });
  }

  press(name) {
    return this.page.getByRole('button', { name, exact: true }).click();
  }

  link(name) {
    return this.page.getByRole('link', { name, exact: true }).first();
  }

  /** Whether the page as a whole needs no scrolling sideways. */
  fits() {
    return this.page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
  }

  isLive() {
    return until('it is live', async () => (await this.text('#liveness')) === 'Live');
  }

  focused() {
    return this.page.evaluate(() => document.activeElement.id || document.activeElement.textContent);
  }

  /** Replaces a part of the text in the editor. */
  async edit(part, replacement) {
    const text = await this.page.inputValue('#draft');
    assert.ok(text.includes(part), `${part} is not in ${text}`);
    await this.page.fill('#draft', text.replace(part, replacement));
  }

  /** Saves it in both themes, if CHANDLER_SCREENSHOTS names a folder. */
  async shoot(name) {
    const folder = process.env.CHANDLER_SCREENSHOTS;
    for (const colorScheme of folder ? ['dark', 'light'] : []) {
      await this.page.emulateMedia({ colorScheme });
      await this.page.screenshot({
        path: `${folder}/${name}-${colorScheme}.png`,
        fullPage: await this.page.evaluate(() => !scrollY),
      });
    }
  }
}

export async function walk(steps, base = url) {
  const browser = await load('playwright-core').chromium.launch({
    executablePath: process.env.CHANDLER_TEST_CHROMIUM,
    args: [...QUIET, '--no-first-run'],
    timeout: PATIENCE_MS,
  });
  const context = await browser.newContext({
    viewport: { width: 1360, height: 800 },
    permissions: ['clipboard-read', 'clipboard-write'],
  });
  context.setDefaultTimeout(PATIENCE_MS);
  const [page, problems] = [await context.newPage(), []];
  const tab = new Tab(page, base);
  const complain = (text) => tab.expected.some((pattern) => pattern.test(text)) || problems.push(text);
  page.on('pageerror', (error) => complain(error.stack));
  page.on('console', (message) => ['error', 'warning'].includes(message.type()) && complain(message.text()));
  page.on('dialog', (dialog) => {
    if (dialog.type() !== 'beforeunload') complain(`a dialog says ${dialog.message()}`);
    return dialog.accept();
  });
  page.on('request', (request) => tab.requests.push(request.url()));
  page.on('websocket', (socket) => tab.requests.push(socket.url().replace(/^ws/, 'http')));
  try {
    await steps(tab);
    assert.deepEqual(problems, []);
    assert.deepEqual(
      tab.requests.filter((address) => !address.startsWith(`${base}/`)),
      [],
    );
  } catch (error) {
    console.error(`At ${page.url()}:\n${await tab.text('body')}\n`, problems);
    throw error;
  } finally {
    await browser.close();
    input.close();
  }
}
