// A module for Backstage's catalog backend. It links each of chandler's APIs directly to the Components that consume
// it, in whatever namespace. A stock Backstage links them only by way of the Trigger. See docs/catalog.md.
import { createBackendModule } from '@backstage/backend-plugin-api';
import {
  type Entity,
  getCompoundEntityRef,
  parseEntityRef,
  RELATION_API_CONSUMED_BY,
  RELATION_CONSUMES_API,
} from '@backstage/catalog-model';
import type { LocationSpec } from '@backstage/plugin-catalog-common';
import {
  catalogProcessingExtensionPoint,
  type CatalogProcessor,
  type CatalogProcessorEmit,
  processingResult,
} from '@backstage/plugin-catalog-node';

const consumers: CatalogProcessor = {
  getProcessorName: (): string => 'ChandlerConsumers',

  async postProcessEntity(entity: Entity, _location: LocationSpec, emit: CatalogProcessorEmit): Promise<Entity> {
    const listed = entity.kind === 'API' ? entity.metadata.annotations?.['chandler.dev/consumed-by'] : undefined;
    const api = getCompoundEntityRef(entity);
    for (const ref of listed?.split(',').filter(Boolean) ?? []) {
      const consumer = parseEntityRef(ref);
      emit(processingResult.relation({ source: api, type: RELATION_API_CONSUMED_BY, target: consumer }));
      emit(processingResult.relation({ source: consumer, type: RELATION_CONSUMES_API, target: api }));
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
        catalog.addProcessor(consumers);
      },
    });
  },
});
