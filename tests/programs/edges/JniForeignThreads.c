/* The library for JniForeignThreads.java. */
#include <jni.h>
#include <pthread.h>
#include <stdlib.h>
#include <xmmintrin.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define NATIVE(type, name, ...) \
    JNIEXPORT type JNICALL Java_JniForeignThreads_##name(JNIEnv *env, jclass self, ##__VA_ARGS__)
/* Flushes subnormals and rounds up. */
#define ODD_MODE 0xDFC0

static JavaVM *vm;
static JNIEnv *callers;
static jclass host;
static jmethodID method;
static jobject result;

static void *run(void *unused) {
    JNIEnv *env;
    _mm_setcsr(ODD_MODE);
    if ((*vm)->AttachCurrentThread(vm, (void **)&env, NULL) != JNI_OK) return "refused";
    int is_shared = env == callers;
    JNI(MonitorEnter, JNI(GetStaticObjectField, host, JNI(GetStaticFieldID, host, "LOCK", "Ljava/lang/Object;")));
    jobject answer = JNI(CallStaticObjectMethod, host, method);
    result = answer ? JNI(NewGlobalRef, answer) : NULL;
    (*vm)->DetachCurrentThread(vm);
    if (is_shared) return "shares its JNIEnv";
    return (_mm_getcsr() & ~0x3F) == ODD_MODE ? NULL : "lost its mode";
}

NATIVE(jstring, onThread, jstring name, jint kilobytes) {
    pthread_attr_t attributes;
    pthread_t thread;
    void *complaint;
    JNI(GetJavaVM, &vm);
    callers = env;
    host = JNI(NewGlobalRef, self);
    method = JNI(GetStaticMethodID, self, JNI(GetStringUTFChars, name, NULL), "()Ljava/lang/String;");
    pthread_attr_init(&attributes);
    /* A stack of its own, since the C library may otherwise reuse a larger one. */
    pthread_attr_setstack(&attributes, aligned_alloc(4096, kilobytes << 10), kilobytes << 10);
    pthread_create(&thread, &attributes, run, NULL);
    pthread_join(thread, &complaint);
    return complaint ? JNI(NewStringUTF, complaint) : result;
}

static void at_exit(void) {
    JNIEnv *env;
    printf("at exit: %d\n", (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8));
}

NATIVE(jstring, invocationInterface) {
    JavaVMInitArgs current = {JNI_VERSION_1_8}, unknown = {77};
    JavaVM *second;
    JNIEnv *other;
    char text[100];
    snprintf(text, sizeof text, "defaults %d %d, create %d, version %d, detach %d", JNI_GetDefaultJavaVMInitArgs(&current),
             JNI_GetDefaultJavaVMInitArgs(&unknown), JNI_CreateJavaVM(&second, (void **)&other, &current),
             (*vm)->GetEnv(vm, (void **)&other, 77), (*vm)->DetachCurrentThread(vm));
    atexit(at_exit);
    return JNI(NewStringUTF, text);
}

NATIVE(void, lock, jobject object, jboolean held) { held ? JNI(MonitorEnter, object) : JNI(MonitorExit, object); }
