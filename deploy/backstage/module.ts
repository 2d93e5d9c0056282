// A module for Backstage's catalog backend. It links each of chandler's APIs directly to the Components that produce
// and consume it, in whatever namespace. A stock Backstage links them only by way of the Source or the Trigger.
// See docs/producers.md.
import { createBackendModule } from '@backstage/backend-plugin-api';
import {
  type Entity,
  getCompoundEntityRef,
  parseEntityRef,
  RELATION_API_CONSUMED_BY,
  RELATION_API_PROVIDED_BY,
  RELATION_CONSUMES_API,
  RELATION_PROVIDES_API,
} from '@backstage/catalog-model';
import type { LocationSpec } from '@backstage/plugin-catalog-common';
import {
  catalogProcessingExtensionPoint,
  type CatalogProcessor,
  type CatalogProcessorEmit,
  processingResult,
} from '@backstage/plugin-catalog-node';

const LINKS = [
  { annotation: 'chandler.dev/produced-by', fromApi: RELATION_API_PROVIDED_BY, toApi: RELATION_PROVIDES_API },
  { annotation: 'chandler.dev/consumed-by', fromApi: RELATION_API_CONSUMED_BY, toApi: RELATION_CONSUMES_API },
];

const linker: CatalogProcessor = {
  getProcessorName: (): string => 'ChandlerLinks',

  async postProcessEntity(entity: Entity, _location: LocationSpec, emit: CatalogProcessorEmit): Promise<Entity> {
    const api = getCompoundEntityRef(entity);
    for (const { annotation, fromApi, toApi } of entity.kind === 'API' ? LINKS : []) {
      for (const ref of entity.metadata.annotations?.[annotation]?.split(',').filter(Boolean) ?? []) {
        const component = parseEntityRef(ref);
        emit(processingResult.relation({ source: api, type: fromApi, target: component }));
        emit(processingResult.relation({ source: component, type: toApi, target: api }));
      }
    }
    return entity;
  },
};

export default createBackendModule({
  pluginId: 'catalog',
  moduleId: 'chandler',
  register(env): void {
    env.registerInit({
      deps: { catalog: catalogProcessingExtensionPoint },
      async init({ catalog }): Promise<void> {
        catalog.addProcessor(linker);
      },
    });
  },
});
