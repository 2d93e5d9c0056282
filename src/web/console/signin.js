// Asks for a token, when neither the tab nor a proxy has one that is accepted.

import { h, valueOf } from './dom.js';
import { command, logo, notice } from './parts.js';

/**
 * @param {Site<unknown>['signIn']} texts
 * @param {string | null} refusal Why the last token was not taken.
 * @param {(token: string) => void} onToken
 */
export function signIn({ title, advice, scheme, otherWays }, refusal, onToken) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const token = valueOf(document.getElementById('token'))
      .trim()
      .replace(/^Bearer\s+/i, '');
    onToken(scheme && document.querySelector('#scheme:checked') ? `${scheme.name} ${token}` : token);
  };
  // The field has no name, so that no submission could ever put the token in an address.
  const field = {
    id: 'token',
    type: 'password',
    required: true,
    autocomplete: 'off',
    pattern: '\\s*([Bb]earer\\s+)?[!-~]+\\s*',
    title: 'One token, in ASCII and without spaces',
  };
  return h(
    'form.card.signin',
    { onsubmit },
    logo(40),
    h('h1', null, title),
    h('p.muted', null, advice),
    refusal && notice('bad', refusal),
    h('label', { for: 'token' }, 'Token'),
    h('input', field),
    scheme && h('label.option', null, h('input', { id: 'scheme', type: 'checkbox' }), scheme.text),
    h('button.primary', { type: 'submit' }, 'Sign in'),
    h('p.muted', null, 'It is kept in this tab until you close it. For a ServiceAccount, this makes one:'),
    command('kubectl create token NAME -n NAMESPACE'),
    otherWays?.(),
  );
}
