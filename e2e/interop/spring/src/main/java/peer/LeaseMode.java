package peer;

import java.time.Duration;
import java.util.EventObject;
import java.util.concurrent.CompletableFuture;

import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.extended.leaderelection.LeaderCallbacks;
import io.fabric8.kubernetes.client.extended.leaderelection.LeaderElectionConfigBuilder;
import io.fabric8.kubernetes.client.extended.leaderelection.resourcelock.LeaseLock;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.core.env.Environment;
import org.springframework.stereotype.Component;

/**
 * Stands in for the leader.election mode of Spring Cloud Kubernetes 5, which this
 * release lacks. That mode leaves the protocol to fabric8's elector, and so does this.
 */
@Component
@ConditionalOnProperty(LeaseMode.PREFIX + "enabled")
class LeaseMode implements DisposableBean {

	static final String PREFIX = "spring.cloud.kubernetes.leader.election.";

	private final CompletableFuture<?> election;

	LeaseMode(Environment env) {
		var config = new LeaderElectionConfigBuilder().withName("peer")
			.withLock(new LeaseLock(env.getRequiredProperty(PREFIX + "lock-namespace"),
					env.getRequiredProperty(PREFIX + "lock-name"), env.getRequiredProperty("HOSTNAME")))
			.withLeaseDuration(env.getRequiredProperty(PREFIX + "lease-duration", Duration.class))
			.withRenewDeadline(env.getRequiredProperty(PREFIX + "renew-deadline", Duration.class))
			.withRetryPeriod(env.getRequiredProperty(PREFIX + "retry-period", Duration.class))
			.withReleaseOnCancel()
			.withLeaderCallbacks(new LeaderCallbacks(() -> Peer.report("granted"), () -> Peer.report("revoked"),
					EventObject::new)) // that mode makes an event of each holder, which must not be null
			.build();
		// Spring closes its own client before beans are destroyed, too soon for the release.
		election = new KubernetesClientBuilder().build().leaderElector().withConfig(config).build().start();
	}

	@Override
	public void destroy() {
		election.cancel(true);
	}

}
