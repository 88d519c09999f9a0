import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** The limits that managed Kafka commonly sets on topics. */
public class ManagedPolicy implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata topic) {
        if (topic.topic().startsWith("__")) return;
        if (topic.numPartitions() > 12) throw new PolicyViolationException("At most 12 partitions.");
        for (Map.Entry<String, String> setting : topic.configs().entrySet()) {
            String name = setting.getKey();
            boolean isTooLarge = name.equals("max.message.bytes") && Long.parseLong(setting.getValue()) > 8 << 20;
            if (isTooLarge || name.startsWith("segment.")) throw new PolicyViolationException("Not allowed: " + name);
        }
    }

    @Override
    public void configure(Map<String, ?> configs) {}

    @Override
    public void close() {}
}
