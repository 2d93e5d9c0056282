// What the console reads of the GraphQL schema, and the shapes that its modules share. This file is not served.

interface Ref {
  schema: string;
  kind: string;
  namespace: string | null;
  name: string;
}
interface Paged<T> {
  items: T[];
  total: number;
  next: string | null;
  complete: boolean;
}
interface Actor {
  username: string;
  impersonatedUser: string | null;
  verb: string;
  time: string;
}

interface Status {
  version: string;
  instance: string;
  cluster: string;
  access: 'none' | 'read' | 'write';
  complete: boolean;
  paused: boolean;
  writer: boolean;
  mutations: boolean;
  missingPermissions: string[];
  invalidRules: string[];
  backfill: Backfill | null;
}
interface Backfill {
  percent: number;
  secondsLeft: number;
}
interface Session {
  viewer: { username: string | null };
  status: Status;
}

type KindState = 'COMPLETE' | 'OWN_ONLY' | 'INCOMPLETE' | 'NOT_INSTALLED' | 'FORBIDDEN' | 'FAILED';
interface Kind {
  schema: string;
  state: KindState;
  message: string | null;
  needsAttention: boolean;
  count: number | null;
}
interface KindCount {
  schema: string;
  kind: string;
  count: number;
  ready: number;
  notReady: number;
}

interface Verdict {
  about: Ref;
  namespace: string | null;
  planner: string;
  reason: string;
  message: string;
  needsAttention: boolean;
}
interface VerdictCount {
  planner: string;
  reason: string;
  needsAttention: boolean;
  count: number;
}

type EffectState = 'APPLIED' | 'PENDING' | 'PLANNED' | 'FAILED' | 'LEFT_ALONE';
interface Effect {
  target: Ref;
  part: string | null;
  planner: string | null;
  state: EffectState;
  action: string | null;
  verdict: Verdict | null;
  claims: Verdict[];
  hasHiddenClaims: boolean;
  desired?: string | null;
}

interface Summary {
  complete: boolean;
  namespaces: number;
  attention: number;
  kinds: KindCount[];
  effects: { state: EffectState; count: number }[];
  verdicts: VerdictCount[];
}

interface Resource {
  schema: string;
  kind: string;
  metadata: {
    name: string;
    namespace: string | null;
    uid: string | null;
    creationTimestamp: string | null;
    deletionTimestamp: string | null;
    labels: Record<string, string>;
  };
  yaml: string | null;
  kubectl: string;
  metadataOnly: boolean;
  ready: boolean | null;
  lastChange: Actor | null;
  owners: Resource[] | null;
  dependents: Resource[] | null;
  verdicts: Verdict[] | null;
  patches: Effect[] | null;
}

interface PutBack {
  field: string;
  planner: string;
}
interface Outcome {
  command: string;
  objects: { ref: Ref; yaml: string | null; takenFrom: string | null; putBack: PutBack[] }[];
}
interface Deletion {
  command: string;
  comeback: 'AS_CLAIMED' | 'WITH_NEW_VALUES' | 'NEVER' | null;
  released: { target: Ref; action: string }[];
  releasedCount: number;
  deletedCount: number;
  hasHiddenTargets: boolean;
}

interface Rollout {
  state:
    'STARTING' | 'WRITING' | 'SOAKING' | 'AWAITING_APPROVAL' | 'AWAITING_CLUSTERS' | 'PAUSED' | 'FAILED' | 'COMPLETE';
  wave: number;
  waves: string[];
  completedRevision: string | null;
  soakSecondsLeft: number | null;
  approveCommand: string | null;
}
interface Rule {
  name: string;
  source: 'BUILT_IN' | 'FILE' | 'OBJECT';
  valid: boolean;
  paused: boolean;
  revision: string | null;
  subjectSchemas: string[];
  counts: { subjects: number; staged: number; targets: number; attention: number };
  effects: { state: EffectState; count: number }[];
  rollout: Rollout | null;
  verdicts?: { about: string; reason: string; needsAttention: boolean; count: number }[];
  failures?: Verdict[] | null;
  definition?: string | null;
  error?: string | null;
}

interface TimelineEntry {
  time: string;
  type:
    | `EFFECT_${'PLANNED' | 'WITHDRAWN' | 'APPLIED' | 'RELEASED' | 'FAILED'}`
    | `VERDICT_${'RAISED' | 'CLEARED'}`
    | `CONFIG_${'LOADED' | 'REFUSED'}`;
  rule: string | null;
  action: string | null;
  part: string | null;
  reason: string | null;
  message: string | null;
  changedRules: string[] | null;
  subject: Ref | null;
  target: Ref | null;
  cause: { type: 'CHANGE' | 'CONFIG' | 'SEVERAL' | 'OTHER'; object: Ref | null; deleted: boolean | null };
  actor: Actor | null;
}
interface Timeline extends Paged<TimelineEntry> {
  completeSince: string | null;
}

type MeshRole = 'SOURCE' | 'BROKER' | 'CHANNEL' | 'TRIGGER' | 'SUBSCRIPTION' | 'CONSUMER' | 'EVENT_TYPE' | 'FLOW';
type MeshRelation = 'SENDS' | 'ROUTES' | 'DELIVERS' | 'PROVIDES' | 'CARRIES' | 'MATCHES';
interface MeshNode {
  id: string;
  role: MeshRole;
  ref: Ref | null;
  title: string;
  exists: boolean | null;
  ready: boolean | null;
  finding: Verdict | null;
}
interface MeshEdge {
  from: string;
  to: string;
  relation: MeshRelation;
  certain: boolean;
}
interface EventMesh {
  complete: boolean;
  nodes: MeshNode[];
  edges: MeshEdge[];
  trace: { node: MeshNode; certain: boolean; produces: boolean; consumes: boolean }[] | null;
}

interface Hub {
  version: string;
  instance: string;
  replica: string;
  paused: boolean;
}
type ClusterState = 'LIVE' | 'CATCHING_UP' | 'STALE' | 'FAILED';
interface ClusterHealth {
  name: string;
  state: ClusterState;
  reason: string | null;
}
interface Cluster extends ClusterHealth {
  owner: string | null;
  lastEvent: string | null;
  objects: number;
  attention: number;
  complete: boolean;
  access: Status['access'];
  labels: Record<string, string>;
  verdicts: { planner: string; reason: string; count: number }[];
}
interface ClusterRollout {
  cluster: string;
  state: string;
  wave: number;
  wavesBegun: number;
  message: string | null;
}
interface FleetRollout {
  name: string;
  revision: string;
  waves: string[];
  openWaves: number;
  waitsFor: string[];
  clusters: ClusterRollout[];
}
interface HeldDeletions {
  planner: string;
  approval: string;
  clusters: string[];
  targets: number;
}
interface Unanswered {
  cluster: string;
  reason: string;
}
interface FleetVerdicts extends Paged<Verdict & { cluster: string }> {
  unanswered: Unanswered[];
}

interface FieldFault {
  field: string;
  message: string;
}
interface Fault {
  message: string;
  path?: (string | number)[];
  extensions?: { code?: string; fields?: FieldFault[] };
}
/** A field that failed is null or missing, and has a fault. */
interface Answer<T> {
  data: { [K in keyof T]?: T[K] | null };
  errors: Fault[];
}

/** An element to be. A prop is an attribute, but for `key`, `value`, `style` and the `on…` handlers. */
interface Tag {
  name: string;
  props: Props;
  children: (Tag | string)[];
}
type Props = Record<string, unknown>;
type Child = Tag | string | number | null | undefined | false | Child[];

interface Route {
  path: string[];
  params: Record<string, string | undefined>;
}
/** `draw` is called again whenever anything on the screen may have changed. */
interface Page<S = Session> {
  title: string;
  errors?: Fault[];
  /** In place of the site's. */
  idleMs?: number;
  draw(session: S): Child;
  /** Called when it is first drawn for an address, and not after a live update. */
  onArrival?(): void;
}
type View<S = Session> = (route: Route, signal: AbortSignal) => Promise<Page<S>>;

interface Destination {
  text: string;
  sort: string;
  href: string;
}
interface Standing<S> {
  session: S | null;
  /** Null until the first connection has succeeded or failed. */
  isLive: boolean | null;
  failure: string | null;
}
/** What differs between a cluster's console and the fleet's. `S` is what is asked for along with every view. */
interface Site<S> {
  /** Ends each page's title. */
  name: string;
  /** By the path's first segment and its length. */
  views: Record<string, View<S> | undefined>;
  /** Each with the key that follows `g`. */
  pages: { key: string; text: string; path: string[] }[];
  tabs: Site<S>['pages'];
  /** What `find` finds. */
  findable: string;
  /** The keys that only this site has, with their meanings. */
  keys: string[][];
  /** `scheme` is one that the user may choose in place of Bearer. */
  signIn: { title: string; advice: Child; scheme?: { name: string; text: string }; otherWays?(): Child };
  /** How long a page stays before it is loaded again. */
  idleMs: number;
  find(part: string): Promise<{ places: Destination[]; errors: Fault[] }>;
  askSession(signal: AbortSignal): Promise<S>;
  surroundings(standing: Standing<S>): {
    brand?: Child;
    liveness: [import('./parts.js').Tone, string];
    warnings: Child;
    colophon: Child;
  };
  /** Calls back whenever something may have changed, until what it returns is called. */
  follow?(onPulse: (isLive: boolean) => void): () => void;
  userOf?(session: S): string | null;
  /** Forgets what the user has typed. */
  dropWork?(): void;
}
