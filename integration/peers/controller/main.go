// The controller gives each labelled namespace a Broker, as a team would write it with controller-runtime: typed
// objects, a cache without managedFields, 16 workers and no rate limit. It finds the cluster by $KUBECONFIG.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var namespace corev1.Namespace
	if err := r.Get(ctx, request.NamespacedName, &namespace); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if namespace.Labels["eventing.knative.dev/injection"] != "enabled" || namespace.DeletionTimestamp != nil {
		return ctrl.Result{}, nil
	}
	broker := &Broker{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "default"}}
	if err := r.Get(ctx, client.ObjectKeyFromObject(broker), &Broker{}); !errors.IsNotFound(err) {
		return ctrl.Result{}, err
	}
	if err := ctrl.SetControllerReference(&namespace, broker, r.Scheme()); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, client.IgnoreAlreadyExists(r.Create(ctx, broker))
}

func main() {
	listen := flag.String("listen", "127.0.0.1:9090", "where to serve /metrics")
	flag.Parse()
	ctrl.SetLogger(funcr.New(func(prefix, args string) { log.Println(prefix, args) }, funcr.Options{}))

	scheme := runtime.NewScheme()
	check(corev1.AddToScheme(scheme))
	scheme.AddKnownTypes(eventing, &Broker{}, &BrokerList{})
	metav1.AddToGroupVersion(scheme, eventing)

	config := ctrl.GetConfigOrDie()
	config.QPS = -1
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Cache:   cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics: metrics.Options{BindAddress: *listen},
	})
	check(err)
	check(ctrl.NewControllerManagedBy(manager).
		For(&corev1.Namespace{}).
		Owns(&Broker{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(reconciler{manager.GetClient()}))
	check(manager.Start(ctrl.SetupSignalHandler()))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
