// A tenant edits, creates and deletes. Each write says beforehand what follows from it, and what the tenant cannot see.

import assert from 'node:assert/strict';

import { request, until, walk } from './browser.js';

const MAPS = '/objects/configmaps/v1/shop';
const data = async (name) => JSON.parse(await request(`data ${name}`));
const run = (line) => request(`run ${JSON.stringify(line)}`);
const shownCommand = (tab) => tab.page.locator('#outcome .command pre').textContent();

async function editing(tab) {
  const { page } = tab;
  await tab.open(`${MAPS}/plain`, 'ConfigMap plain');
  await tab.shows('Who last changed it is unknown', 'That is unknown to chandler');
  await tab.press('Edit');
  const text = await page.inputValue('#draft');
  const refused = async (draft, ...said) => {
    await page.fill('#draft', draft);
    await tab.press('Dry run');
    await tab.shows(...said);
    assert.equal(await tab.has('Apply'), 0);
  };
  await refused('{apiVersion: v1, kind: ConfigMap, metadata: {name: other}, data: {b: c}}', 'is now another object');
  assert.deepEqual(await data('other'), { z: 'theirs' });
  await refused(text.replace('data:', 'dta:'), 'dta There is no such field');
  await refused(text.replace('a: one', 'a: 1'), 'data It has to be text');
  await refused(text.replace('a: one', 'a b: one'), 'data[a b] "a b" will not do');

  await page.fill('#draft', text.replace('a: one', `a: "it's $HOME"`));
  await tab.press('Dry run');
  await until('it can be applied', () => tab.has('Apply'));
  await run('kubectl label configmap plain -n shop meanwhile=yes');
  await tab.shows('This is out of date');
  assert.equal(await tab.has('Apply'), 0);
  await tab.press('Merge the change in');
  await tab.press('Dry run');
  await until('it can be applied', () => tab.has('Apply'));
  assert.deepEqual(await data('plain'), { a: 'one' });
  await run(await shownCommand(tab));
  assert.deepEqual(await data('plain'), { a: "it's $HOME" });
  await tab.press('Discard');
  await tab.press('Keep editing');
  assert.match(await page.inputValue('#draft'), /HOME/);
  await tab.press('Discard');
  await tab.press('Discard changes');

  await tab.open(`${MAPS}/note`, 'ConfigMap note');
  await tab.press('Edit');
  await tab.shows('are claimed by note');
  await tab.edit('kept: x', 'kept: x\n  mine: too');
  await tab.press('Dry run');
  await until('it can be applied', () => tab.has('Apply'));
  await tab.lacks('will be put back');
  await tab.edit('chandler.dev/instance:', 'was-instance:');
  await tab.press('Dry run');
  await tab.shows('This takes the object away from note');
  await tab.edit('was-instance:', 'chandler.dev/instance:');
  await tab.edit('kept: x', 'kept: other');
  await tab.press('Dry run');
  await tab.shows('These fields will be put back', 'data.kept, by note');
  await tab.lacks('takes the object away');
  await tab.shoot('put-back');
  await tab.press('Apply');
  await until('it is put back', async () => JSON.stringify(await data('note')) === '{"kept":"x","mine":"too"}');
}

async function creating(tab) {
  await tab.open('/objects/configmaps/v1?namespace=shop', 'configmaps');
  await tab.page.getByRole('link', { name: 'Create' }).click();
  await tab.isAt('Create');
  await tab.edit('  name: ', '  name: other');
  await tab.press('Dry run');
  await tab.shows('already exists');
  await tab.edit('metadata:\n  name: other', 'data: {a: b}\nmetadata:\n  resourceVersion: "7"\n  name: fresh');
  await tab.press('Dry run');
  await tab.shows('+   name: fresh', 'kubectl create -n shop -f -');
  assert.equal(await data('fresh'), null);
  await tab.press('Create');
  await tab.shows('The API server took the change');
  assert.deepEqual(await data('fresh'), { a: 'b' });

  await tab.open('/create?schema=configmaps/v1&kind=ConfigMap&namespace=rival', 'Create');
  await tab.edit('  name: ', '  name: fresh');
  await tab.press('Dry run');
  await tab.shows('cannot create resource');
}

async function deleting(tab) {
  const { page } = tab;
  await tab.open(`${MAPS}/note`, 'ConfigMap note');
  await tab.press('Delete…');
  await tab.shows('chandler will create it again', 'kubectl delete configmaps/note -n shop');
  await tab.press('Cancel');

  await tab.open('/objects/serviceaccounts/v1/shop/ours', 'ServiceAccount ours');
  await tab.press('Delete…');
  await tab.shows('will release 1 target', 'ConfigMap ours is deleted');
  await page.fill('#name', 'our');
  await tab.keyboard.press('Enter');
  assert.ok(await page.getByRole('button', { name: 'Delete', exact: true }).isDisabled());
  await tab.shoot('delete');
  assert.match(await run('kubectl get serviceaccounts -n shop'), /ours/);
  await page.fill('#name', 'ours');
  await tab.press('Delete');
  await tab.shows('The API server took the change');
  await until('its target has gone', async () => !/ours/.test(await run('kubectl get configmaps -n shop')));
}

async function hidden(tab) {
  await tab.open(`${MAPS}/theirs`, 'ConfigMap theirs');
  await tab.shows('An object that is hidden from you claims it, through robots');
  assert.doesNotMatch(await tab.card('Why it exists').innerText(), /rival/);
  await tab.open('/rules/note', 'note');
  await tab.shows('Awaits approval', 'It is hidden from you', '1 selected', '1 target', 'Applied: repair');
  await tab.lacks('rival', 'kept: x');
  assert.equal(await tab.page.getByRole('alert').count(), 0);
}

/** The ServiceAccount in this namespace has a target in another, which would go too. */
async function deletingNamespace(tab) {
  await tab.press('Sign out');
  await tab.signIn(await request('token admin'));
  await tab.open('/objects/namespaces/v1/-/rival', 'Namespace rival');
  await tab.press('Delete…');
  await tab.shows('everything in this namespace', 'releases any targets that it made for those');
  await tab.lacks('nor release a target');
}

await walk(async (tab) => {
  await tab.signIn(await request('token'));
  await editing(tab);
  await creating(tab);
  await deleting(tab);
  await hidden(tab);
  await deletingNamespace(tab);
});
