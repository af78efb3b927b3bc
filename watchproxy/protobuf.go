package watchproxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/apitype"
	"github.com/duckwatch/duckwatch/internal/jsonscan"
	"github.com/duckwatch/duckwatch/internal/protoplan"
)

// protobufKinds are the built-in kinds that come in numbers, or that the health
// duck has a rule for, apart from those whose types would link much more.
var protobufKinds = map[schema.GroupVersionResource]reflect.Type{
	corev1.SchemeGroupVersion.WithResource("configmaps"):   reflect.TypeFor[corev1.ConfigMap](),
	corev1.SchemeGroupVersion.WithResource("nodes"):        reflect.TypeFor[corev1.Node](),
	corev1.SchemeGroupVersion.WithResource("pods"):         reflect.TypeFor[corev1.Pod](),
	corev1.SchemeGroupVersion.WithResource("secrets"):      reflect.TypeFor[corev1.Secret](),
	corev1.SchemeGroupVersion.WithResource("services"):     reflect.TypeFor[corev1.Service](),
	appsv1.SchemeGroupVersion.WithResource("daemonsets"):   reflect.TypeFor[appsv1.DaemonSet](),
	appsv1.SchemeGroupVersion.WithResource("deployments"):  reflect.TypeFor[appsv1.Deployment](),
	appsv1.SchemeGroupVersion.WithResource("replicasets"):  reflect.TypeFor[appsv1.ReplicaSet](),
	appsv1.SchemeGroupVersion.WithResource("statefulsets"): reflect.TypeFor[appsv1.StatefulSet](),
	batchv1.SchemeGroupVersion.WithResource("cronjobs"):    reflect.TypeFor[batchv1.CronJob](),
	batchv1.SchemeGroupVersion.WithResource("jobs"):        reflect.TypeFor[batchv1.Job](),

	corev1.SchemeGroupVersion.WithResource("namespaces"):                      reflect.TypeFor[corev1.Namespace](),
	corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"):          reflect.TypeFor[corev1.PersistentVolumeClaim](),
	corev1.SchemeGroupVersion.WithResource("persistentvolumes"):               reflect.TypeFor[corev1.PersistentVolume](),
	corev1.SchemeGroupVersion.WithResource("replicationcontrollers"):          reflect.TypeFor[corev1.ReplicationController](),
	autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"): reflect.TypeFor[autoscalingv2.HorizontalPodAutoscaler](),
	networkingv1.SchemeGroupVersion.WithResource("ingresses"):                 reflect.TypeFor[networkingv1.Ingress](),
	policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"):          reflect.TypeFor[policyv1.PodDisruptionBudget](),
}

// A protobufReader reads responses in protobuf, for one duck and one kind.
type protobufReader struct {
	*converter
	gvk schema.GroupVersionKind
	// An API type has no messages. It decodes itself.
	duckMessage, metadataMessage *protoplan.Message
	buf                          []byte
}

// newProtobufReader returns nil unless protobuf is sure to give what JSON would.
func newProtobufReader(s *Source, c *converter) *protobufReader {
	if shape, ok := s.Shape.(apitype.Shape); ok {
		if _, isGenerated := s.Shape.New().(protoplan.Generated); !isGenerated || !shape.APIType().Protobuf {
			return nil
		}
		return &protobufReader{converter: c, gvk: shape.APIType().Kind}
	}
	api := protobufKinds[s.Resource]
	if api == nil || s.KeepManagedFields {
		return nil
	}
	message := protoplan.For(c.duckPlan.Type, api)
	if message == nil {
		return nil
	}
	return &protobufReader{
		converter: c, gvk: s.Resource.GroupVersion().WithKind(api.Name()),
		duckMessage: message, metadataMessage: protoplan.For(c.metadataPlan.Type, api),
	}
}

// magic starts each object, and each list, that a server sends in protobuf.
const magic = "k8s\x00"

var errProtobufTooLarge = fmt.Errorf("%w: an object is larger than the limit of %d MiB", protoplan.ErrInvalid, jsonscan.MaxSize>>20)

func (r *protobufReader) object(message []byte) (duck.Object, error) {
	if r.full != nil {
		if meta, err := r.metadata(message); err != nil || r.isOutside(meta) {
			return duck.Stub(r.shape, meta), err
		}
	}
	if r.isAPIType {
		return r.unmarshal(message)
	}
	obj := r.shape.New()
	wrong, err := r.duckMessage.Decode(&r.decoder, message, obj)
	if err != nil {
		return nil, err
	}
	obj.GetObjectKind().SetGroupVersionKind(r.gvk)
	if wrong == nil {
		return r.admit(obj), nil
	}
	return r.standIn(obj, wrong), nil
}

func (r *protobufReader) unmarshal(message []byte) (duck.Object, error) {
	obj := r.shape.New()
	if obj.(protoplan.Generated).Unmarshal(message) == nil {
		obj.GetObjectKind().SetGroupVersionKind(r.gvk)
		return r.admit(obj), nil
	}
	meta, err := r.metadata(message)
	return duck.StandIn(r.shape, meta, duck.Problem{Expected: "protobuf that its Go type reads", Found: "other bytes"}), err
}

func (r *protobufReader) metadata(message []byte) (*metav1.PartialObjectMetadata, error) {
	meta := &metav1.PartialObjectMetadata{}
	meta.SetGroupVersionKind(r.gvk)
	if r.isAPIType {
		// The metadata is field 1 of every kind, as it is of this one.
		if meta.Unmarshal(message) != nil {
			return meta, protoplan.ErrInvalid
		}
		return meta, nil
	}
	_, err := r.metadataMessage.Decode(&r.decoder, message, meta) // it has no quantity
	return meta, err
}

// read returns the next n bytes, which last until the next call.
func (r *protobufReader) read(body io.Reader, n uint64) ([]byte, error) {
	if n > jsonscan.MaxSize {
		return nil, errProtobufTooLarge
	}
	r.buf = slices.Grow(r.buf[:0], int(n))[:n]
	_, err := io.ReadFull(body, r.buf)
	return r.buf, err
}

// readList reads an envelope whose field 2 is the list, one item at a time.
func (r *protobufReader) readList(body *bufio.Reader) (*List, error) {
	list := &List{}
	_, err := body.Discard(len(magic))
	for err == nil {
		var number protowire.Number
		var size uint64
		if number, size, _, err = readHeader(body); err != nil {
			break
		}
		if number != 2 {
			_, err = r.read(body, size)
		} else if err = r.readItems(body, size, list); err == nil {
			return list, nil
		}
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return nil, fmt.Errorf("read list after %d items: %w", r.items, err)
}

func (r *protobufReader) readItems(body *bufio.Reader, remaining uint64, list *List) error {
	for remaining > 0 {
		number, size, headerSize, err := readHeader(body)
		if err != nil {
			return err
		}
		message, err := r.read(body, size)
		if err != nil {
			return err
		}
		if headerSize+size > remaining || (number == 1 && list.Unmarshal(message) != nil) {
			return protoplan.ErrInvalid
		}
		remaining -= headerSize + size
		if number == 2 {
			item, err := r.object(message)
			if err != nil {
				return err
			}
			r.addItem(list, item)
		}
	}
	return nil
}

// readHeader reads the tag and the length of a field that has a length.
func readHeader(body *bufio.Reader) (number protowire.Number, size, headerSize uint64, err error) {
	tag, err := binary.ReadUvarint(body)
	if err != nil {
		return 0, 0, 0, err
	}
	number, typ := protowire.DecodeTag(tag)
	if typ != protowire.BytesType {
		return 0, 0, 0, protoplan.ErrInvalid
	}
	size, err = binary.ReadUvarint(body)
	return number, size, uint64(protowire.SizeVarint(tag) + protowire.SizeVarint(size)), err
}

// nextEvent reads a frame: a length of four bytes, then the event.
func (r *protobufReader) nextEvent(body io.Reader) (event Event, err error) {
	frame, err := r.read(body, 4)
	if err == nil {
		frame, err = r.read(body, uint64(binary.BigEndian.Uint32(frame)))
	}
	if err != nil && !errors.Is(err, protoplan.ErrInvalid) {
		return Event{}, io.EOF // cut: the caller resumes from the last whole event
	}
	var message []byte
	if err == nil {
		event.Type, message, err = unwrapEvent(frame)
	}
	switch {
	case err != nil:
	case event.Type == watch.Error:
		status := &apierrors.StatusError{}
		if status.ErrStatus.Unmarshal(message) == nil {
			return Event{}, status
		}
		err = protoplan.ErrInvalid
	case event.Type == watch.Bookmark:
		event.Object, err = r.metadata(message)
	default:
		event.Object, err = r.object(message)
	}
	if err != nil {
		return Event{}, fmt.Errorf("read watch event: %w", err)
	}
	return event, nil
}

// unwrapEvent opens a WatchEvent, the RawExtension in it, and the envelope in that.
func unwrapEvent(frame []byte) (watch.EventType, []byte, error) {
	typeText, extension, err1 := protoplan.Pair(frame)
	raw, _, err2 := protoplan.Pair(extension)
	envelope, hasMagic := bytes.CutPrefix(raw, []byte(magic))
	_, message, err3 := protoplan.Pair(envelope)
	typ := eventType(typeText)
	if errors.Join(err1, err2, err3) != nil || !hasMagic || typ == "" {
		return "", nil, protoplan.ErrInvalid
	}
	return typ, message, nil
}
