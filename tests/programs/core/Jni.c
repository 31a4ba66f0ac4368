/* The library for Jni.java. */
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define NATIVE(type, name, ...) JNIEXPORT type JNICALL Java_Jni_##name(JNIEnv *env, jclass self, ##__VA_ARGS__)
#define STRING "Ljava/lang/String;"
#define OBJECT "Ljava/lang/Object;"

static void show(JNIEnv *env, const char *label, jobject value) {
    jclass host = JNI(FindClass, "Jni");
    jmethodID method = JNI(GetStaticMethodID, host, "show", "(" STRING OBJECT ")V");
    JNI(CallStaticVoidMethod, host, method, JNI(NewStringUTF, label), value);
}

static void showf(JNIEnv *env, const char *label, const char *format, ...) {
    char text[300];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    show(env, label, JNI(NewStringUTF, text));
}

/* Shows and clears the class of the pending exception. */
static void show_thrown(JNIEnv *env, const char *label) {
    jthrowable thrown = JNI(ExceptionOccurred);
    JNI(ExceptionClear);
    show(env, label, thrown ? JNI(GetObjectClass, thrown) : NULL);
}

static jobject call_with_list(JNIEnv *env, jclass type, jmethodID method, ...) {
    va_list arguments;
    va_start(arguments, method);
    jobject result = JNI(CallStaticObjectMethodV, type, method, arguments);
    va_end(arguments);
    return result;
}

NATIVE(jobject, signature, jboolean z, jbyte b, jchar c, jshort s, jint i, jlong j, jfloat f, jdouble d, jobject l,
       jdouble d2, jdouble d3, jdouble d4, jdouble d5, jdouble d6, jdouble d7, jfloat f8, jlong j2) {
    jclass base = JNI(FindClass, "Jni$Base");
    jmethodID mix = JNI(GetStaticMethodID, base, "mix", "(ZBCSIJFD" OBJECT "DDDDDDFJ)" STRING);
    jvalue values[] = {{.z = z}, {.b = b}, {.c = 'c'}, {.s = s}, {.i = i}, {.j = j}, {.f = f}, {.d = d}, {.l = l},
                       {.d = d2}, {.d = d3}, {.d = d4}, {.d = d5}, {.d = d6}, {.d = d7}, {.f = f8}, {.j = j2}};
    showf(env, "char", "%x", c);
    show(env, "array form", JNI(CallStaticObjectMethodA, base, mix, values));
    show(env, "list form", call_with_list(env, base, mix, z, b, 'c', s, i, j, f, d, l, d2, d3, d4, d5, d6, d7, f8, j2));
    return JNI(CallStaticObjectMethod, base, mix, z, b, 'c', s, i, j, f, d, l, d2, d3, d4, d5, d6, d7, f8, j2);
}

/* These return more bits than Java declares, as a C compiler may. */
NATIVE(jint, narrowByte, jint value) { return value; }
NATIVE(jint, narrowChar, jint value) { return value; }
NATIVE(jint, narrowBoolean, jint value) { return value; }

NATIVE(jfloat, half, jfloat value) { return value / 2; }
NATIVE(jint, overloaded__I, jint value) { return value; }
NATIVE(jint, overloaded___3Ljava_lang_String_2, jobjectArray values) { return JNI(GetArrayLength, values); }
NATIVE(jint, odd_1n_000e4me) { return 3; }

static jboolean holds_lock(JNIEnv *env, jobject object) {
    jclass thread = JNI(FindClass, "java/lang/Thread");
    return JNI(CallStaticBooleanMethod, thread, JNI(GetStaticMethodID, thread, "holdsLock", "(" OBJECT ")Z"), object);
}

NATIVE(jboolean, holdsOwnLock) { return holds_lock(env, self); }

#define EXERCISE(Type, name, letter, value) do { \
    jfieldID field = JNI(GetFieldID, type, name, letter), shared = JNI(GetStaticFieldID, type, "s" name, letter); \
    jmethodID getter = JNI(GetMethodID, type, "get" letter, "()" letter); \
    JNI(Set##Type##Field, object, field, value); \
    JNI(SetStatic##Type##Field, type, shared, value); \
    showf(env, #Type, "%.2f %.2f %.2f %.2f", (double)JNI(Get##Type##Field, object, field), \
          (double)JNI(GetStatic##Type##Field, type, shared), (double)JNI(Call##Type##Method, object, getter), \
          (double)JNI(CallNonvirtual##Type##Method, object, type, getter)); \
} while (0)

NATIVE(void, fieldsAndCalls, jobject object) {
    jclass type = JNI(GetObjectClass, object), base = JNI(GetSuperclass, type), named = JNI(FindClass, "Jni$Named");
    EXERCISE(Boolean, "z", "Z", JNI_TRUE);
    EXERCISE(Byte, "b", "B", -128);
    EXERCISE(Char, "c", "C", 65535);
    EXERCISE(Short, "s", "S", -32768);
    EXERCISE(Int, "i", "I", -2000000000);
    EXERCISE(Long, "j", "J", -(1LL << 50));
    EXERCISE(Float, "f", "F", 1.25f);
    EXERCISE(Double, "d", "D", -2.75);

    jfieldID field = JNI(GetFieldID, type, "l", OBJECT), shared = JNI(GetStaticFieldID, type, "sl", OBJECT);
    JNI(SetObjectField, object, field, JNI(NewStringUTF, "stored"));
    JNI(SetStaticObjectField, type, shared, JNI(GetObjectField, object, field));
    show(env, "Object", JNI(GetStaticObjectField, type, shared));
    showf(env, "interface constant", "%d", JNI(GetStaticIntField, named, JNI(GetStaticFieldID, named, "CONSTANT", "I")));

    jmethodID who = JNI(GetMethodID, base, "who", "()" STRING);
    show(env, "virtual", JNI(CallObjectMethod, object, who));
    show(env, "nonvirtual", JNI(CallNonvirtualObjectMethod, object, base, who));
    show(env, "interface", JNI(CallObjectMethod, object, JNI(GetMethodID, named, "name", "()" STRING)));
    show(env, "inherited default", JNI(CallObjectMethod, object, JNI(GetMethodID, type, "name", "()" STRING)));

    jmethodID constructor = JNI(GetMethodID, base, "<init>", "(ID)V");
    jfieldID i = JNI(GetFieldID, base, "i", "I"), d = JNI(GetFieldID, base, "d", "D");
    jobject made = JNI(NewObject, base, constructor, 5, 0.5), bare = JNI(AllocObject, base);
    showf(env, "constructed", "%d %.1f, bare %d", JNI(GetIntField, made, i), JNI(GetDoubleField, made, d),
          JNI(GetIntField, bare, i));
    JNI(CallNonvirtualVoidMethod, bare, base, constructor, 6, 1.5);
    showf(env, "constructed late", "%d %.1f", JNI(GetIntField, bare, i), JNI(GetDoubleField, bare, d));

    jobject reflected[] = {JNI(ToReflectedMethod, base, who, JNI_FALSE),
                           JNI(ToReflectedMethod, base, constructor, JNI_FALSE), JNI(ToReflectedField, base, i, JNI_FALSE)};
    for (int n = 0; n < 3; n++) show(env, "reflected", reflected[n]);
    showf(env, "and back", "%d %d %d", JNI(FromReflectedMethod, reflected[0]) == who,
          JNI(FromReflectedMethod, reflected[1]) == constructor, JNI(FromReflectedField, reflected[2]) == i);
}

NATIVE(void, strings, jstring text) {
    jsize length = JNI(GetStringLength, text);
    const char *utf = JNI(GetStringUTFChars, text, NULL);
    const jchar *chars = JNI(GetStringChars, text, NULL);
    showf(env, "lengths", "%d %d %d %d", length, JNI(GetStringUTFLength, text),
          (int)JNI(GetStringUTFLengthAsLong, text), (int)strlen(utf));
    jmethodID equals = JNI(GetMethodID, JNI(GetObjectClass, text), "equals", "(" OBJECT ")Z");
    const jchar *critical = JNI(GetStringCritical, text, NULL);
    int same = memcmp(critical, chars, 2 * length) == 0;
    JNI(ReleaseStringCritical, text, critical);
    showf(env, "round trips", "%d %d %d", JNI(CallBooleanMethod, text, equals, JNI(NewStringUTF, utf)),
          JNI(CallBooleanMethod, text, equals, JNI(NewString, chars, length)), same);
    JNI(ReleaseStringUTFChars, text, utf);
    JNI(ReleaseStringChars, text, chars);

    jchar units[2];
    unsigned char bytes[8];
    memset(bytes, 0xEE, sizeof bytes);
    JNI(GetStringRegion, text, 2, 2, units);
    JNI(GetStringUTFRegion, text, 1, 2, (char *)bytes);
    showf(env, "regions", "%x %x, %x %x %x %x %x", units[0], units[1], bytes[0], bytes[1], bytes[2], bytes[3], bytes[4]);
    JNI(GetStringRegion, text, length - 1, 2, units);
    show_thrown(env, "past the end");
}

#define ROUND_TRIP(Type, type, value) do { \
    type in[2] = {1, value}, out = 0; \
    type##Array array = JNI(New##Type##Array, 3); \
    JNI(Set##Type##ArrayRegion, array, 1, 2, in); \
    JNI(Get##Type##ArrayRegion, array, 2, 1, &out); \
    type *all = JNI(Get##Type##ArrayElements, array, NULL); \
    showf(env, #Type " array", "%.1f %.1f %.1f %.1f", (double)all[0], (double)all[1], (double)all[2], (double)out); \
    JNI(Release##Type##ArrayElements, array, all, JNI_ABORT); \
} while (0)

NATIVE(void, arrays, jintArray numbers) {
    ROUND_TRIP(Boolean, jboolean, 1);
    ROUND_TRIP(Byte, jbyte, -2);
    ROUND_TRIP(Char, jchar, 60000);
    ROUND_TRIP(Short, jshort, -4);
    ROUND_TRIP(Int, jint, -5);
    ROUND_TRIP(Long, jlong, 1LL << 40);
    ROUND_TRIP(Float, jfloat, 7.5f);
    ROUND_TRIP(Double, jdouble, -8.5);

    jint seen[4], *elements = JNI(GetIntArrayElements, numbers, NULL);
    elements[0] = 10;
    JNI(ReleaseIntArrayElements, numbers, elements, JNI_COMMIT);
    elements[1] = 20;
    JNI(ReleaseIntArrayElements, numbers, elements, 0);
    elements = JNI(GetPrimitiveArrayCritical, numbers, NULL);
    elements[2] = 30;
    JNI(ReleasePrimitiveArrayCritical, numbers, elements, 0);
    JNI(GetIntArrayRegion, numbers, 0, 4, seen);
    showf(env, "released", "%d %d %d %d", seen[0], seen[1], seen[2], seen[3]);
    JNI(GetIntArrayRegion, numbers, 4, 0, NULL);
    show_thrown(env, "empty region");
    JNI(SetIntArrayRegion, numbers, 2, 0x7FFFFFFF, seen);
    show_thrown(env, "long region");
    JNI(GetIntArrayRegion, numbers, -1, 1, seen);
    show_thrown(env, "negative start");
    JNI(NewIntArray, -1);
    show_thrown(env, "negative length");
    JNI(NewLongArray, 1 << 28);
    show_thrown(env, "huge length");

    jobjectArray texts = JNI(NewObjectArray, 3, JNI(FindClass, "java/lang/String"), JNI(NewStringUTF, "x"));
    JNI(SetObjectArrayElement, texts, 1, NULL);
    show(env, "objects", texts);
    show(env, "element", JNI(GetObjectArrayElement, texts, 2));
    JNI(SetObjectArrayElement, texts, 0, numbers);
    show_thrown(env, "wrong type");
    JNI(GetObjectArrayElement, texts, 3);
    show_thrown(env, "wrong index");
}

NATIVE(void, exceptions, jobject object) {
    jclass type = JNI(GetObjectClass, object);
    JNI(CallVoidMethod, object, JNI(GetMethodID, type, "fail", "()V"));
    jboolean pending = JNI(ExceptionCheck);
    jthrowable thrown = JNI(ExceptionOccurred);
    JNI(ExceptionDescribe);
    showf(env, "pending", "%d, then %d", pending, JNI(ExceptionCheck));
    show(env, "thrown", thrown);

    jint status = JNI(ThrowNew, JNI(FindClass, "java/io/IOException"), "from C");
    jthrowable made = JNI(ExceptionOccurred);
    JNI(ExceptionClear);
    show(env, status == JNI_OK ? "made" : "not made", made);

    JNI(FindClass, "no/Such");
    show_thrown(env, "no class");
    JNI(GetMethodID, type, "absent", "()V");
    show_thrown(env, "no method");
    JNI(GetStaticMethodID, type, "fail", "()V");
    show_thrown(env, "not static");
    JNI(GetMethodID, JNI(FindClass, "Jni$Derived"), "<init>", "(ID)V");
    show_thrown(env, "constructors are not inherited");
    JNI(GetFieldID, type, "i", "J");
    show_thrown(env, "no field");
    JNI(AllocObject, JNI(FindClass, "java/lang/Number"));
    show_thrown(env, "abstract");
    JNI(Throw, thrown);
}

NATIVE(void, references, jobject object) {
    jobject global = JNI(NewGlobalRef, object), weak = JNI(NewWeakGlobalRef, object), local = JNI(NewLocalRef, weak);
    showf(env, "kinds", "%d %d %d %d", JNI(GetObjectRefType, NULL), JNI(GetObjectRefType, local),
          JNI(GetObjectRefType, global), JNI(GetObjectRefType, weak));
    showf(env, "same", "%d %d %d %d", JNI(IsSameObject, global, weak), JNI(IsSameObject, local, self),
          JNI(IsSameObject, NULL, NULL), JNI(NewGlobalRef, NULL) == NULL);
    JNI(DeleteGlobalRef, global);
    JNI(DeleteWeakGlobalRef, weak);

    /* Each loop makes several heaps' worth of arrays, so it ends only if they are let go. */
    for (int i = 0; i < 300; i++) JNI(DeleteLocalRef, JNI(NewByteArray, 1 << 20));
    for (int i = 0; i < 300; i++) {
        JNI(PushLocalFrame, 4);
        JNI(NewByteArray, 1 << 20);
        local = JNI(PopLocalFrame, JNI(NewLocalRef, local));
    }
    show(env, JNI(EnsureLocalCapacity, 100) == JNI_OK ? "through the frames" : "no capacity", local);
}

NATIVE(void, classes, jbyteArray class_file, jobject loader) {
    jbyte *bytes = JNI(GetByteArrayElements, class_file, NULL);
    jclass defined = JNI(DefineClass, "Jni$Defined", loader, bytes, JNI(GetArrayLength, class_file));
    show(env, "defined", defined);
    JNI(DefineClass, NULL, loader, bytes, 9);
    show_thrown(env, "truncated");
    JNI(ReleaseByteArrayElements, class_file, bytes, JNI_ABORT);

    jclass named = JNI(FindClass, "Jni$Named"), derived = JNI(FindClass, "Jni$Derived");
    showf(env, "types", "%d %d %d %d %d", JNI(IsSameObject, defined, JNI(FindClass, "Jni$Defined")),
          JNI(IsAssignableFrom, derived, named), JNI(IsAssignableFrom, named, derived),
          JNI(IsInstanceOf, loader, named), JNI(IsInstanceOf, NULL, named));
    show(env, "array class", JNI(FindClass, "[[" STRING));
    show(env, "above an interface", JNI(GetSuperclass, named));
    show(env, "module", JNI(GetModule, JNI(FindClass, "java/sql/Date")));
    showf(env, "version", "%x", JNI(GetVersion));
}

NATIVE(void, monitors, jobject object) {
    jint entered = JNI(MonitorEnter, object) | JNI(MonitorEnter, object) | JNI(MonitorExit, object);
    jboolean held = holds_lock(env, object);
    jint left = JNI(MonitorExit, object);
    showf(env, "monitor", "%d %d %d %d", entered, held, left, holds_lock(env, object));
    show_thrown(env, JNI(MonitorExit, object) < 0 ? "not the owner" : "left twice");
}

NATIVE(void, buffers, jobject direct, jobject heap) {
    static char memory[24];
    jobject made = JNI(NewDirectByteBuffer, memory, sizeof memory);
    show(env, "buffer", made);
    showf(env, "buffers", "%d %d, %d %d, %d %d", JNI(GetDirectBufferAddress, made) == memory,
          (int)JNI(GetDirectBufferCapacity, made), *(char *)JNI(GetDirectBufferAddress, direct),
          (int)JNI(GetDirectBufferCapacity, direct), JNI(GetDirectBufferAddress, heap) == NULL,
          (int)JNI(GetDirectBufferCapacity, heap));
}

static jint answer(JNIEnv *env, jclass self) { return 42; }

NATIVE(void, register, jboolean on) {
    JNINativeMethod good = {"registered", "()I", answer}, not_native = {"recurseInJava", "(I)I", answer};
    showf(env, "status", "%d", on ? JNI(RegisterNatives, self, &good, 1) : JNI(UnregisterNatives, self));
    show_thrown(env, JNI(RegisterNatives, self, &not_native, 1) < 0 ? "not native" : "accepted");
}

static void *attach_twice(void *argument) {
    JavaVM *vm = argument;
    for (int daemon = 0; daemon < 2; daemon++) {
        JNIEnv *env, *again;
        JavaVMAttachArgs settings = {JNI_VERSION_1_8, "attached", NULL};
        jint before = (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8);
        (daemon ? (*vm)->AttachCurrentThreadAsDaemon : (*vm)->AttachCurrentThread)(vm, (void **)&env, &settings);
        (*vm)->AttachCurrentThread(vm, (void **)&again, NULL);
        showf(env, "attaching", "%d %d %d", before, env == again, JNI(IsVirtualThread, NULL));
        jclass host = JNI(FindClass, "Jni");
        show(env, "thread", JNI(CallStaticObjectMethod, host, JNI(GetStaticMethodID, host, "describeThread", "()" STRING)));
        (*vm)->DetachCurrentThread(vm);
    }
    return NULL;
}

NATIVE(void, threads) {
    JavaVM *vm;
    void *found;
    pthread_t thread;
    JNI(GetJavaVM, &vm);
    showf(env, "own thread", "%d %d", (*vm)->GetEnv(vm, &found, 0x7FFF), (*vm)->DetachCurrentThread(vm));
    pthread_create(&thread, NULL, attach_twice, vm);
    pthread_join(thread, NULL);
}

NATIVE(jint, recurse, jint depth) {
    return JNI(CallStaticIntMethod, self, JNI(GetStaticMethodID, self, "recurseInJava", "(I)I"), depth);
}
