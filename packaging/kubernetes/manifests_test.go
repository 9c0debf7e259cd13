package kubernetes

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

type manifests struct {
	policies core.ConfigMap
	service  core.Service
	set      apps.StatefulSet
}

// decode refuses unknown, repeated and mistyped fields, as the API server does.
func decode(text string) (m manifests, err error) {
	scheme := runtime.NewScheme()
	if err := (&runtime.SchemeBuilder{core.AddToScheme, apps.AddToScheme}).AddToScheme(scheme); err != nil {
		return m, err
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	objects := []runtime.Object{&m.policies, &m.service, &m.set}
	for i, document := range strings.Split(text, "\n---\n") {
		if _, _, err := decoder.Decode([]byte(document), nil, objects[i]); err != nil {
			return m, err
		}
	}
	return m, nil
}

func example(t *testing.T) manifests {
	m, err := decode(read(t, "sluice.yaml"))
	check(t, err)
	return m
}

func TestAMistakeInAManifestIsNoticed(t *testing.T) {
	for _, mistake := range [][2]string{{"readOnlyRootFilesystem", "readonlyRootFilesystem"}, {"replicas: 1", "replicas: one"}, {"apps/v1", "apps/v2"}} {
		if _, err := decode(strings.Replace(read(t, "sluice.yaml"), mistake[0], mistake[1], 1)); err == nil {
			t.Errorf("%s passed", mistake[1])
		}
	}
}

func TestTheManifestsFitTogether(t *testing.T) {
	m := example(t)
	spec, pod := m.set.Spec, m.set.Spec.Template
	container := pod.Spec.Containers[0]
	if !maps.Equal(spec.Selector.MatchLabels, pod.Labels) || !maps.Equal(m.service.Spec.Selector, pod.Labels) || spec.ServiceName != m.service.Name {
		t.Error("the service or the set does not select the pod")
	}
	if *spec.Replicas != 1 {
		t.Errorf("%d replicas would each have their own counts", *spec.Replicas)
	}
	for _, port := range []intstr.IntOrString{
		m.service.Spec.Ports[0].TargetPort, container.StartupProbe.HTTPGet.Port, container.ReadinessProbe.HTTPGet.Port, container.LivenessProbe.TCPSocket.Port,
	} {
		if port.String() != container.Ports[0].Name {
			t.Errorf("the container has no port %s", &port)
		}
	}
	volumes := []string{spec.VolumeClaimTemplates[0].Name}
	for _, v := range pod.Spec.Volumes {
		volumes = append(volumes, v.Name)
		if v.ConfigMap != nil && v.ConfigMap.Name != m.policies.Name {
			t.Errorf("there is no ConfigMap %s", v.ConfigMap.Name)
		}
	}
	for _, mount := range container.VolumeMounts {
		if !slices.Contains(volumes, mount.Name) || mount.SubPath != "" {
			t.Errorf("%s is not a whole volume", mount.Name)
		}
	}
}
