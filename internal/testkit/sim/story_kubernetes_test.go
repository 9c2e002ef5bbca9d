package sim

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/kubejob"
)

// kubernetesPlot has two jobs whose runs are Kubernetes Jobs, which are to be deleted as soon
// as they have finished. One job's first attempts fail.
type kubernetesPlot struct {
	*stage
	cluster *cluster
}

var attemptsOf = map[string]int{"export": 1, "shaky": 2}

func newKubernetesPlot(s *stage) plot {
	return &kubernetesPlot{s, newCluster(s.world, func(a attempt) bool { return a.number < attemptsOf[a.job] })}
}

func (p *kubernetesPlot) equip(r *replica) {
	// The host is never looked up.
	client, err := kubejob.NewClient(&rest.Config{Host: "http://cluster.invalid", Transport: r.Transport(p.cluster)}, "default")
	p.must(err)
	spec := &batchv1.JobSpec{TTLSecondsAfterFinished: new(int32(0))}
	spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "export"}}
	for name, attempts := range attemptsOf {
		job := p.job(name, p.ticks...)
		job.Retries, job.RetryBackoff = attempts-1, 100*time.Millisecond
		job.Remote, err = client.Remote(kubejob.Template{Spec: spec})
		p.must(err)
		p.must(r.scheduler.Set(job))
	}
}

func (p *kubernetesPlot) judge() {
	p.cluster.mu.Lock()
	defer p.cluster.mu.Unlock()
	wanted := 0
	for name, attempts := range attemptsOf {
		for _, tick := range p.ticks {
			for number := 1; number <= attempts; number++ {
				wanted++
				a := attempt{name, name + "@" + tick.Format(time.RFC3339), number}
				if made := p.cluster.made[a]; made != 1 {
					p.complain("kubernetes: attempt %d of %s had %d Jobs", number, a.runID, made)
				}
			}
		}
		if counts := p.outcomes(name); counts[scheduler.Succeeded] != int64(len(p.ticks)) || len(counts) != 1 {
			p.complain("kubernetes: the %d ticks of %s ended as %v", len(p.ticks), name, counts)
		}
	}
	if len(p.cluster.made) > wanted {
		p.complain("kubernetes: there were Jobs for %v", p.cluster.made)
	}
	for name, job := range p.cluster.jobs {
		if job.Annotations["leadcron/hold-until"] == "" {
			p.complain("kubernetes: Job %s was not cleaned up", name)
		}
	}
}
