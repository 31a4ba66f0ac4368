// What libraries do with Flight Recorder events while nothing records.
import java.util.List;
import jdk.jfr.*;

public class Events {
    @Name("test.Request") @Label("Request") @Category({"Test", "Web"}) @Threshold("1 ms") @Throttle("10/s")
    static class Request extends Event {
        static final EventType TYPE = EventType.getEventType(Request.class);
        @Label("Path") String path;
        @DataAmount long bytes;
        Thread worker;
    }

    @Registered(false) @Period("1 s") @StackTrace(false)
    static class Tick extends Event { int count; }

    static void describe(EventType type) {
        System.out.println(type.getName() + " " + type.getLabel() + " " + type.getCategoryNames() + " enabled " + type.isEnabled()
            + " " + type.getFields().stream().map(field -> field.getTypeName() + " " + field.getName()).toList());
    }

    static void describeTick() {
        try { describe(EventType.getEventType(Tick.class)); } catch (IllegalStateException e) { System.out.println(e.getMessage()); }
    }

    public static void main(String[] args) throws Exception {
        Request request = new Request();
        request.begin();
        request.end();
        request.commit();
        System.out.println(request.isEnabled() + " " + request.shouldCommit() + " " + FlightRecorder.isInitialized());
        describe(Request.TYPE);

        describeTick();
        FlightRecorder.register(Tick.class);
        describeTick();
        Runnable hook = () -> System.out.println("the hook ran");
        FlightRecorder.addPeriodicEvent(Tick.class, hook);
        System.out.println(FlightRecorder.removePeriodicEvent(hook));
        FlightRecorder.unregister(Tick.class);
        describeTick();
        FlightRecorderListener listener = new FlightRecorderListener() {};
        FlightRecorder.addListener(listener);
        System.out.println(FlightRecorder.removeListener(listener));

        EventFactory factory = EventFactory.create(List.of(new AnnotationElement(Name.class, "test.Dynamic")),
            List.of(new ValueDescriptor(int.class, "size")));
        Event dynamic = factory.newEvent();
        dynamic.set(0, 7);
        dynamic.commit();
        describe(factory.getEventType());
    }
}
