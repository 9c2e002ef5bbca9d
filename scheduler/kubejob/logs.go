package kubejob

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/leadcron/leadcron/internal/runoutput"
)

// This file copies the end of a Job's log into its run's output.

const (
	// logTimeout bounds how long that may delay the run's result.
	logTimeout = 5 * time.Second
	// logLines is how much is asked for. The server's limit on bytes would cut off the end.
	logLines = "2000"
	// headingBytes is enough for the note that names a container.
	headingBytes = 128
)

// keepLog reads the Job's newest pod. A fault is noted in the output, and does not fail the run.
func (f *follower) keepLog(ctx context.Context) {
	output := f.attempt.Output
	if output.Discards {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	pods, err := f.site.api.listPods(ctx, f.site.namespace, f.name)
	if err != nil {
		output.Note(fmt.Sprintf("the pods of %s cannot be read: %v", f, err))
		return
	}
	if len(pods) == 0 {
		return
	}
	pod := slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	containers := containersToRead(pod)
	logs := make([]containerLog, len(containers))
	var reads sync.WaitGroup
	for i, container := range containers {
		reads.Go(func() { logs[i] = f.readLog(ctx, pod, container.Name) })
	}
	reads.Wait()
	if len(logs) > 1 {
		shorten(logs)
	}
	for _, log := range logs {
		if len(logs) > 1 {
			output.Note(log.heading())
		}
		_, _ = io.WriteString(output, log.text) // a Tail never fails
	}
}

// containerLog is the end of what one container has printed.
type containerLog struct {
	container, text string
	isCut           bool
}

func (l containerLog) heading() string {
	if l.isCut {
		return "container " + l.container + ", without its beginning"
	}
	return "container " + l.container
}

// readLog notes a fault at the end of the text.
func (f *follower) readLog(ctx context.Context, pod *corev1.Pod, container string) containerLog {
	// Secrets are masked before the text is cut to its share, which could split one.
	tail := runoutput.Tail{Secrets: f.attempt.Output.Secrets}
	if err := f.site.api.copyLog(ctx, &tail, pod, container); err != nil {
		tail.Note(fmt.Sprintf("the log of pod %s cannot be read: %v", pod.Name, err))
	}
	text, isCut := tail.Text()
	return containerLog{container: container, text: text, isCut: isCut}
}

// shorten cuts the logs until they fit into a run's output with their headings. Each gets
// an equal share, and what a short one leaves of its share goes to the longer ones.
func shorten(logs []containerLog) {
	room := runoutput.Limit - len(logs)*headingBytes
	shortestFirst := make([]*containerLog, len(logs))
	for i := range logs {
		shortestFirst[i] = &logs[i]
	}
	slices.SortFunc(shortestFirst, func(a, b *containerLog) int { return cmp.Compare(len(a.text), len(b.text)) })
	for i, log := range shortestFirst {
		share := max(room, 0) / (len(logs) - i)
		if len(log.text) > share {
			log.text, log.isCut = runoutput.End(log.text, share), true
		}
		room -= len(log.text)
	}
}

// containersToRead returns those that have started: sidecars first, and those that failed
// last, since the end of a run's output is what its notification quotes.
func containersToRead(pod *corev1.Pod) []corev1.ContainerStatus {
	containers := slices.DeleteFunc(containersOf(pod), func(c corev1.ContainerStatus) bool {
		return c.State.Terminated == nil && c.State.Running == nil && c.LastTerminationState.Terminated == nil
	})
	rank := func(c corev1.ContainerStatus) int {
		switch {
		case isSidecar(pod, c.Name):
			return 0
		case failedEnd(&c) == nil:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(containers, func(a, b corev1.ContainerStatus) int { return cmp.Compare(rank(a), rank(b)) })
	return containers
}

func (a *api) copyLog(ctx context.Context, to io.Writer, pod *corev1.Pod, container string) error {
	if err := a.limiter.Wait(ctx); err != nil {
		return err
	}
	request := a.core.Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("log")
	log, err := request.Param("container", container).Param("tailLines", logLines).MaxRetries(0).Stream(quiet(ctx))
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = io.Copy(to, log)
	return err
}
