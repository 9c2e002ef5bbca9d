package kubejob_test

import (
	"fmt"
	"log"

	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/kubejob"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Under fx, ask for the *kubejob.Client, as examples/kubernetes-job does.
func ExampleClient_Remote() {
	cluster, err := kubejob.NewClient(&rest.Config{Host: "https://cluster.invalid"}, "shop")
	if err != nil {
		log.Fatal(err)
	}
	remote, err := cluster.Remote(kubejob.Template{FromCronJob: "nightly-export"})
	job := scheduler.Job{Name: "export", Schedule: schedule.MustParse("0 2 * * *"), Remote: remote}
	fmt.Println(job.Name, err)

	_, err = cluster.Remote(kubejob.Template{})
	fmt.Println(err)
	// Output:
	// export <nil>
	// a Kubernetes Job needs either a Spec or FromCronJob
}
