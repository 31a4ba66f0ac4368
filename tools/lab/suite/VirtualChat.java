import module java.base;

/** Many parked virtual threads, each with state on its stack, pass messages on. Every hop must be counted. */
final class VirtualChat extends Benchmark {
    private static final int MEMBERS = sized(5000, 100_000), MESSAGES = sized(2000, 10_000), HOPS = 100;

    private record Message(int hops, String text, CompletableFuture<Message> delivered) {}

    private final List<BlockingQueue<Message>> inboxes = new ArrayList<>();

    VirtualChat() {
        for (int member = 0; member < MEMBERS; member++) {
            inboxes.add(new LinkedBlockingQueue<>());
        }
        for (int member = 0; member < MEMBERS; member++) {
            int own = member;
            Thread.startVirtualThread(new FutureTask<>(() -> listen(own, own % 6)));
        }
    }

    private static int friendOf(int member, int hops) {
        return (member * 31 + hops * 1009) % MEMBERS;
    }

    private Void listen(int member, int depth) throws InterruptedException {
        if (depth > 0) return listen(member, depth - 1);
        var recent = new ArrayDeque<String>(4);
        while (true) {
            Message message = inboxes.get(member).take();
            recent.addLast(message.text());
            if (recent.size() > 3) recent.removeFirst();
            var next = new Message(message.hops() + 1, "seen by " + member, message.delivered());
            if (next.hops() == HOPS) next.delivered().complete(next);
            else inboxes.get(friendOf(member, next.hops())).add(next);
        }
    }

    @Override
    void iterate() throws Exception {
        var deliveries = Stream.generate(CompletableFuture<Message>::new).limit(MESSAGES).toList();
        for (int sender = 0; sender < MESSAGES; sender++) {
            inboxes.get(sender).add(new Message(0, "hello", deliveries.get(sender)));
        }
        for (int sender = 0; sender < MESSAGES; sender++) {
            int last = sender;
            for (int hops = 1; hops < HOPS; hops++) {
                last = friendOf(last, hops);
            }
            expect("seen by " + last, deliveries.get(sender).get().text(), "a message's end");
        }
    }
}
