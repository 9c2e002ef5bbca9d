package peer;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.event.EventListener;
import org.springframework.integration.leader.Context;
import org.springframework.integration.leader.event.OnGrantedEvent;
import org.springframework.integration.leader.event.OnRevokedEvent;

/**
 * A replica that takes part in Spring Cloud Kubernetes' classic election. It
 * reports on standard output, yields for each line of input, and stops at the input's end.
 */
@SpringBootApplication
public class Peer {

	private static volatile Context term;

	public static void main(String[] args) throws IOException {
		var application = SpringApplication.run(Peer.class, args);
		report("started");
		var input = new BufferedReader(new InputStreamReader(System.in));
		while (input.readLine() != null) {
			term.yield();
		}
		System.exit(SpringApplication.exit(application));
	}

	@EventListener
	void granted(OnGrantedEvent event) {
		term = event.getContext();
		report("granted");
	}

	@EventListener(OnRevokedEvent.class)
	void revoked() {
		report("revoked");
	}

	static void report(String what) {
		System.out.println("peer: " + what);
	}

}
