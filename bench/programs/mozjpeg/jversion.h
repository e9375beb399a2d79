// Only mozjpeg's table of messages uses these.

#define JVERSION "0"
#define JCOPYRIGHT_SHORT "See mozjpeg's licence"
